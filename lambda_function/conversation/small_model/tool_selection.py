"""Chooses the few tools that fit a message, by its likeness to requests in each `guide.toml`."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from statistics import mean

from lambda_function.core.records import decode
from lambda_function.core.reply import Step
from lambda_function.core.turn import Tool, Turn
from lambda_function.language import ranking
from lambda_function.language.templates import find
from lambda_function.language.text_files import PACKAGE
from lambda_function.models.embeddings import Embedder
from lambda_function.services.telemetry import best_effort

NONE = "none"  # In place of a tool's name: the requests that need none.
MOST_TOOLS = 3
NEAREST = 2  # A tool's score is the mean of so many of its requests.
LEAST_SCORE = 0.3
MARGIN = 0.04  # Tools this near to the best are offered too.
ADDED_BONUS = 0.12  # An added tool has only its description, which is less like a request.
SIGN_BONUS = 0.12
SURE_SCORE = 0.45
SURE_SCORE_FOR_A_CHANGE = 0.6
CLEAR_SCORE = 0.7
SHARE_OF_THE_TIME = 0.3


@dataclass(frozen=True)
class Example:
    """A worked example. With no `reply`, it is a task's."""

    prompt: str
    steps: list[Step] = field(default_factory=list)
    reply: str = ""
    made_up: list[str] = field(default_factory=list)  # An answer that has one has copied it.


@dataclass(frozen=True)
class Guide:
    """How a tool is put to a small model. With no `arguments`, it is shown them all."""

    requests: str = ""
    purpose: str = ""
    ability: str = ""  # For the system prompt, or the model says that it cannot.
    arguments: list[str] | None = None
    harmless: bool = False  # It changes something, but may be forced on the model all the same.
    # A pattern that the message must have. A small model takes any tool that it is offered, and
    # "tips for sleeping better" is much like "no alarm tomorrow" to the embedder.
    only: str = ""
    yields: bool = False  # Without `only`, it is no rival either, and so hides no other tool.
    # Names of patterns in `sentences/`. Likeness of meaning is blind to a "not", and takes
    # "set an alarm" for nearly the same as "cancel an alarm".
    sign: str = ""  # It counts in the tool's favour.
    unless: str = ""  # It keeps the tool from being offered.
    examples: list[Example] = field(default_factory=list)  # For JSON mode.


@cache
def guides() -> dict[str, Guide]:
    files = (tomllib.loads(p.read_text("utf-8")) for p in sorted(PACKAGE.glob("*/*/guide.toml")))
    return {name: decode(Guide, guide) for file in files for name, guide in file.items()}


@dataclass(frozen=True)
class Fit:
    """The tools that fit a message, or one part of it."""

    tools: list[Tool]  # The best first.
    text: str = ""  # What they fit.
    is_sure: bool = False  # That one of them is wanted, so the model cannot choose none.
    is_clear: bool = False  # That it is a message of its own, and answers no question.


def fit(turn: Turn, text: str) -> Fit:
    """Return the few tools that the text may ask for, and how sure that is."""
    allowed = turn.tools.allowed("model")
    # Requests for a tool that is switched off still count, or they would pass for another's.
    requests = [(name, line) for name, g in guides().items() for line in g.requests.splitlines()]
    added = [tool for tool in allowed.values() if tool.is_dynamic]
    requests += [
        (each.name, f"{each.name.replace('_', ' ')}: {each.description}") for each in added
    ]
    likeness, by_meaning = _likeness(turn, text, [line for _, line in requests])
    by_name = defaultdict(list)
    for (name, _), score in zip(requests, likeness, strict=True):
        is_dynamic = name in allowed and allowed[name].is_dynamic
        by_name[name].append(score + ADDED_BONUS if is_dynamic else score)
    scores = {name: mean(sorted(each)[-NEAREST:]) for name, each in by_name.items()}
    for name, guide in guides().items():
        if guide.sign and find(guide.sign, text, turn.language):
            scores[name] += SIGN_BONUS
        if guide.yields and not re.search(guide.only, text, re.IGNORECASE):
            del scores[name]
    first, *_ = ranked = sorted(scores, key=lambda name: -scores[name])
    near = [n for n in ranked if scores[n] >= max(LEAST_SCORE, scores[first] - MARGIN)]
    tools = [allowed[n] for n in near if n in allowed and _may_offer(turn, allowed[n], text)]
    if cued := [tool for tool in allowed.values() if _is_cued(tool, text)]:
        others = [tool for tool in tools if tool not in cued]
        is_plain = not others and not any(tool.changes for tool in cued)
        return Fit([*cued, *others][:MOST_TOOLS], text, is_plain)
    is_weak = scores[first] < SURE_SCORE
    may_change = scores[first] >= SURE_SCORE_FOR_A_CHANGE
    is_safe = all(not tool.changes or (may_change and guide_of(tool).harmless) for tool in tools)
    is_sure = by_meaning and is_safe and not is_weak and len(tools) == len(near)
    return Fit(tools[:MOST_TOOLS], text, is_sure, by_meaning and scores[first] >= CLEAR_SCORE)


def guide_of(tool: Tool) -> Guide:
    return Guide() if tool.is_dynamic else guides().get(tool.name, Guide())


def _is_cued(tool: Tool, text: str) -> bool:
    words = (cue.replace("_", "[ _]") for cue in tool.hints.cues())
    return any(re.search(f"(?i)(?<![a-z]){each}(?![a-z])", text) for each in words)


def _may_offer(turn: Turn, tool: Tool, text: str) -> bool:
    if (unless := guide_of(tool).unless) and find(unless, text, turn.language):
        return False
    if not re.search(guide_of(tool).only, text, re.IGNORECASE):
        return False
    return not tool.hints.is_sensible or tool.hints.is_sensible(turn)


def _likeness(turn: Turn, text: str, requests: list[str]) -> tuple[list[float], bool]:
    """Return a score of at most 1 for each request, and whether it is by meaning or by words."""
    embedder = Embedder(turn.settings, turn.deadline.share(SHARE_OF_THE_TIME))
    if embedder.model and text.strip():
        with best_effort("tools chosen by words"):
            return embedder.similarities(text, requests), True
    scores = ranking.scores(text, requests)
    return [score / (max(scores) or 1) for score in scores], False
