"""All that a bot has stored, as one file: writing it, and loading it again."""
