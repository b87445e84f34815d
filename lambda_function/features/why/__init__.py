"""`/why`: what the last turn did, and what it cost."""
