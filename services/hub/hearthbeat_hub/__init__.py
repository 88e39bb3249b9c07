"""The program in the home that runs its routines and reaches its things."""
