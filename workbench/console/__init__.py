"""The web console: static files, and the server that puts them in front of an API."""
