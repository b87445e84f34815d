"""The workbench's error. The command prints its text and exits."""


class CommandError(Exception):
    pass
