"""An example of your own tools. Try it with: PLUGINS=plugins/dice.py make run"""

import random

from langchain.tools import tool

from lambda_function.plugin import read_only


@tool
@read_only
def roll_dice(count: int = 1, sides: int = 6) -> list[int]:
    """Roll dice, and return what each one shows."""
    return [random.randint(1, sides) for _ in range(min(count, 100))]
