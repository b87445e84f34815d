"""Code that a model writes, which is checked, run, and kept as tools."""
