"""The embedded model, for running with no account."""
