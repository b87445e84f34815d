"""Reminders, and routines that run a prompt."""
