"""Secret addresses by which other programs post into a chat."""
