"""The worker: what comes off the queue."""
