"""What routines send beyond the home's things, and what their triggers hear from there."""
