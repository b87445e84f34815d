"""The command's error. It prints the text and exits."""


class CommandError(Exception):
    pass
