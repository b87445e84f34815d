"""Runs on the user's computer: the `kubifuri` command, the local stack and the local model."""
