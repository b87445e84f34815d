"""Answers that people have marked as bad, kept for the owner."""
