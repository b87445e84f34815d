"""Slash commands. They work in every channel, and call no model."""
