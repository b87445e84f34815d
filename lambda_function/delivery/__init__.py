"""The queue's worker, which keeps order, retries, apologises and sends each reply once."""
