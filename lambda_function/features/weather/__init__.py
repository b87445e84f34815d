"""The weather, by Open-Meteo."""
