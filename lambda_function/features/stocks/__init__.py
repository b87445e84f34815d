"""Share prices, by Yahoo Finance."""
