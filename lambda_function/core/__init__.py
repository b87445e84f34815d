"""The words that every layer shares. Nothing here talks to the outside."""
