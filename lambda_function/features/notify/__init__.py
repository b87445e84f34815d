"""Sending a separate message to the asker or an owner."""
