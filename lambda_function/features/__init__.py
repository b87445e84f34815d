"""What the bot can do, a folder for each thing. No feature imports another."""
