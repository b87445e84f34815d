"""What makes a cold start quicker by reaching into Python or a library, kept in one place."""
