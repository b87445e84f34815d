"""Speech on the workbench. Its libraries and models are fetched when they are first used."""
