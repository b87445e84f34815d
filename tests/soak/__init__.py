"""Many messages over every channel, while everything that can fail does."""
