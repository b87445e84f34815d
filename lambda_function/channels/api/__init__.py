"""The routes that need the API token, and the direct event."""
