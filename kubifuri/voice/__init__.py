"""Speech on this computer. Its libraries and models are fetched when they are first used."""
