"""Sending a home's notifications out through Apprise, and the rules on where they may go."""
