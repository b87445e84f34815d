"""Tasks: a longer loop in the worker, one model call to a round."""
