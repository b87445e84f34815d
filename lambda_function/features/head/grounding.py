"""Holds a small model's movements to what the person has said. It guesses at ways and signs."""

from lambda_function.core.turn import Arguments, Turn

A_LITTLE = 20


def for_looking(turn: Turn, args: Arguments) -> Arguments:
    """Take the way from the message if it names just one, and the degrees only if it has them."""
    degrees, way = args.get("degrees"), {"direction": args.get("direction")}
    way |= {"robot": args["robot"]} if args.get("robot") else {}
    if way["direction"] != "center" and (named := _way(turn)):
        way["direction"] = named
    if isinstance(degrees, int | float) and degrees and turn.was_said(f"{abs(degrees):g}"):
        return way | {"degrees": abs(degrees)}
    return way | {"degrees": A_LITTLE} if _find("a_little", turn) else way


def angles(turn: Turn) -> Arguments:
    said = {axis: _find(axis, turn).replace("−", "-") for axis in ("pan", "tilt")}
    return {axis: int(number) for axis, number in said.items() if number}


def _way(turn: Turn) -> str:
    match [name for name in ("up", "down", "left", "right") if _find(name, turn)]:
        case [only]:
            return only
        case ["up" | "down" as height, "left" | "right" as side]:
            return f"{'upper' if height == 'up' else 'lower'} {side}"
    return ""


def _find(pattern: str, turn: Turn) -> str:
    from lambda_function.language.templates import find

    return find(pattern, turn.message.text, turn.language)
