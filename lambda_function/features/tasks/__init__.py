"""Tasks, which are a longer loop in the worker with one model call to a step."""
