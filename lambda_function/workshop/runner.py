"""Runs a `Program` from standard input. It is started as text, so it imports nothing of ours."""

import json
import sys
import traceback


def main() -> None:
    order = json.load(sys.stdin)
    sources = {name: source.split("\n") for name, source in order["parts"] if name}
    scope = {"__name__": "__main__", "_value": None, **order["inputs"]}
    try:
        for name, source in order["parts"]:
            exec(compile(source, name, "exec"), scope)
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename in sources and frame.lineno:
                line = sources[frame.filename][frame.lineno - 1].strip()
                print(f"{frame.filename}, line {frame.lineno}: {line}")
        sys.exit(1)
    if scope["_value"] is not None:
        print(scope["_value"])


if __name__ == "__main__":
    main()
