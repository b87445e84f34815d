"""The shopping list, a to-do list and any other."""
