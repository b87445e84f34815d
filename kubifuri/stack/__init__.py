"""The whole bot on loopback: an AWS emulator, the function and a simulated robot."""
