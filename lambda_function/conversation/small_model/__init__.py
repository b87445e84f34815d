"""All that helps a small model, or one with no function calling, to use the tools."""
