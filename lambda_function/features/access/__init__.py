"""Letting people in, and removing them."""
