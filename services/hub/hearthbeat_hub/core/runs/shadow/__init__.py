"""Runs a routine in shadow: it takes the same steps, but what they send is withheld."""
