"""What the model may call, a file per subject."""
