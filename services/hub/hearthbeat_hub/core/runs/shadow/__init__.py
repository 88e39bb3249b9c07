"""Running a routine in shadow: the same steps, through means that lead nowhere."""
