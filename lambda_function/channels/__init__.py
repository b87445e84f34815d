"""The edges: bytes in, one message type out, and back."""
