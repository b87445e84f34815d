"""Inputs that are nearly valid, since a parser refuses any other at its first step."""

import copy
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

ODD = [
    *" \n\t\r\f\u2028\u3000\u200b\u200d\ufeff\u0301",
    *"\"'`\\/|#&=%@:;,.?!*_~^$+-<>()[]{}",
    *"09²٣７İß㍻猫😀",
]
ODD_WORDS = ["", "9" * 30, "9" * 5_000, "1e999", "NaN", "null", "\\ud800", "\\u0000"]
SCALARS = [None, True, False, 0, -1, 1.5, 10**12, 10**400, "", " ", "x", "[", "a:b", "\ud800", "猫"]
VALUES = st.sampled_from(
    [*SCALARS, [], {}, *([each] for each in (None, 1, "x", [], {})), {"x": None}, {"type": []}]
).map(copy.deepcopy)


def runs(share):
    """Take a share of the profile's examples, so that each property takes about as long."""
    count = round(settings.default.max_examples * share)
    return settings(max_examples=count, suppress_health_check=list(HealthCheck))


def joined(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@st.composite
def edited(draw, *texts, extra=()):
    """One of the texts, with up to three of its words or marks replaced, removed or added to."""
    parts = re.findall(r"(?s)[A-Za-z]+|[0-9]+|.", draw(st.sampled_from(texts))) or [""]
    new = st.sampled_from([*ODD, *ODD_WORDS]) | st.sampled_from([*extra, *parts])
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(parts) - 1))
        parts[at] = draw(new) + parts[at] * draw(st.booleans())
    return "".join(parts)


@st.composite
def damaged(draw, *documents, values=VALUES):
    """One of the documents, with a value at any depth replaced or removed."""
    document = copy.deepcopy(draw(st.sampled_from(documents)))
    holder, key = draw(st.sampled_from(list(_places(document))))
    if draw(st.integers(0, 7)):
        holder[key] = draw(values)
    else:
        del holder[key]
    return document


@st.composite
def corrupted(draw, *files, within=None):
    """One of the files, with a few bytes overwritten, and perhaps cut short."""
    data = bytearray(files[draw(st.integers(0, len(files) - 1))])
    places = st.integers(0, (within or len(data)) - 1)
    for at in draw(st.lists(places, min_size=1, max_size=3)):
        patch = draw(st.sampled_from([b"\0", b"\1", b"\x7f", b"\xff", b"\0" * 4, b"\xff" * 4]))
        data[at : at + len(patch)] = patch
    return bytes(data if draw(st.integers(0, 4)) else data[: draw(places)])


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
