"""Wolfram|Alpha, by its LLM API."""
