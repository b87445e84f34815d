"""Reads text as editors save it. The robot, the function and the command all use this."""

import json


def decode(raw: bytes) -> str:
    """Return UTF-8 or UTF-16 as text, without its byte order mark, or raise `UnicodeError`."""
    return raw.decode(json.detect_encoding(raw))
