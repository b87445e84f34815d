"""Choosing among, and calling, the tools that are known only at run time."""

import re
from typing import Any

from lambda_function.core.errors import ToolError
from lambda_function.core.ranking import scores
from lambda_function.core.turn import Extra, Turn

MAX_FAULTS = 5


def most_relevant(query: str, extras: list[Extra], count: int) -> list[Extra]:
    """The best matches first. Those that match nothing are left out."""
    texts = [f"{re.sub('(?<=[a-z])(?=[A-Z])', ' ', e.name)} {e.description}" for e in extras]
    ranked = sorted(zip(scores(query, texts), extras, strict=True), key=lambda pair: -pair[0])
    return [extra for score, extra in ranked[:count] if score > 0]


def checked(schema: dict[str, Any], args: dict[str, Any]) -> dict[str, Any]:
    """The arguments, if they fit. Models write null for one that they mean to leave out."""
    from jsonschema import Draft202012Validator, validators

    # A stranger's regular expression can run for ever, so patterns are left to their server.
    validator = validators.extend(Draft202012Validator, {"pattern": lambda *_: ()})(schema)  # type: ignore[no-untyped-call]
    args = {n: v for n, v in args.items() if v is not None or n in schema.get("required", ())}
    faults = [
        f"{'.'.join(map(str, fault.path)) or 'arguments'}: {fault.message[:300]}"
        for fault in validator.iter_errors(args)
    ]
    if faults:
        raise ToolError(" ".join(["The arguments do not fit the tool.", *faults[:MAX_FAULTS]]))
    return args


def call(turn: Turn, extra: Extra, args: dict[str, Any]) -> str:
    return extra.run(turn, checked(extra.schema, args))
