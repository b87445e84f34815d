"""All that depends on the model's provider."""
