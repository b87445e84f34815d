"""Searching the conversation, and keeping facts about people."""
