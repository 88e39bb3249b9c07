"""The rules: facts and `now` go in, new facts come out. No I/O and no clock."""
