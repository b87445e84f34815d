"""A loopback server for each provider, with that provider's shapes, demands and errors."""
