"""The commands with which people see, and erase, what the bot knows of them."""
