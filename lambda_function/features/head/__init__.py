"""The robot's pan/tilt head."""
