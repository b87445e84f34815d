"""Web search, by SerpAPI."""
