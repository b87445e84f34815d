"""The date and time."""
