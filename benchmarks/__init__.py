"""Measurements, run by `make bench`. They use the tests' fake services, on loopback."""
