"""The commands with which people see what the bot knows of them."""
