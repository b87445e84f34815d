"""Code that a model writes: checking it, running it, and keeping it as a tool."""
