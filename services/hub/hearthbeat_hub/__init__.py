"""The program in the home that runs its routines and reaches its Zigbee things."""
