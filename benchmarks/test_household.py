"""Timers, lists and the calendar, on requests that people wrote."""

import time
from collections import Counter
from statistics import mean

from benchmarks.test_keyless import answers, at_least, keyless, lines, ours  # noqa: F401
from tests.support import unique

SLACK_SECONDS = 3
HEAD_START_SECONDS = 36_000  # So that an hour can be taken from "the 30 second timer".
FIRST_TOOLS = {
    "shopping_list": {"show_list"},
    "shopping_list_update": {"edit_list"},
    "todo_list": {"show_list"},
    "todo_list_update": {"edit_list"},
    "calendar": {"agenda"},
    "calendar_update": {"add_event", "change_event"},
    "reminder_update": {"set_reminder"},
}


def seconds_in(slots, prefix=""):
    units = {"hours": 3_600, "minutes": 60, "seconds": 1}
    return sum(slots.get(prefix + unit, 0) * size for unit, size in units.items())


def state(bot):
    """Return each timer's seconds left and whether it is paused, and whether each item is done."""
    found = bot.http("GET", f"{bot.path()}/overview", query={"console": 1})
    timers = {r["text"]: (r["seconds_left"], r["paused"]) for r in found["reminders"]}
    items = [(item["text"], item["done"]) for each in found["lists"] for item in each["items"]]
    return timers, dict(items)


def prepare(bot, intent, slots):
    """Set what the request speaks of, and if it names a timer, another that must not change."""
    if "ListCompleteItem" in intent:
        bot.use("edit_list", name="shopping", add=[slots["item"], "soap"])
    if "Timer" not in intent or intent == "HassStartTimer":
        return
    length = seconds_in(slots, "start_") or 1_234
    text = slots.get("name", "meant")
    bot.use("set_reminder", kind="timer", text=text, when=f"in {length} seconds")
    paused = intent == "HassUnpauseTimer"
    bot.use("change_reminder", id=text, add_seconds=HEAD_START_SECONDS, paused=paused)
    if "name" in slots or seconds_in(slots, "start_") or intent == "HassCancelAllTimers":
        bot.use("set_reminder", kind="timer", text="other", when="in 11111 seconds")


def expected(intent, slots, timers, items):
    name, length = slots.get("name", "meant"), seconds_in(slots)
    left, _ = timers.get(name, (0, False))
    if "List" in intent:
        return timers, items | {slots["item"]: "Complete" in intent}
    if intent == "HassCancelAllTimers":
        return {}, items
    if intent == "HassCancelTimer":
        return {text: each for text, each in timers.items() if text != name}, items
    changed = {
        "HassStartTimer": (length, False),
        "HassIncreaseTimer": (left + length, False),
        "HassDecreaseTimer": (left - length, False),
        "HassPauseTimer": (left, True),
        "HassUnpauseTimer": (left, False),
        "HassTimerStatus": (left, False),
    }
    return timers | {name: changed[intent]}, items


def is_alike(one, other, seconds):
    (timers, items), (other_timers, other_items) = one, other
    return (
        items == other_items
        and timers.keys() == other_timers.keys()
        and all(
            abs(left - other_timers[text][0]) <= seconds and paused == other_timers[text][1]
            for text, (left, paused) in timers.items()
        )
    )


def outcome(bot, request):
    intent, slots, bot.session = request["intent"], request["slots"], unique()
    bot.use("edit_list", name="shopping", clear=True)
    prepare(bot, intent, slots)
    started, before = time.time(), state(bot)
    answer = bot.chat(request["text"])
    timers, items = state(bot)
    slack = SLACK_SECONDS + time.time() - started
    if intent == "HassStartTimer" and "name" not in slots:
        timers = dict(zip(["meant", *timers], timers.values(), strict=False))
    if intent == "HassTimerStatus" and answer["via"] == "reflex":
        is_told = slots.get("name", "meant") in answer["reply"] and "other" not in answer["reply"]
        return "right" if is_told and is_alike(before, (timers, items), slack) else "wrong"
    if "Complete" in intent and request["text"].startswith(("delete", "remove")):
        items.setdefault(slots["item"], True)  # The labels have one word for both.
    if answer["via"] != "reflex":
        return "left to the model"
    if is_alike((timers, items), expected(intent, slots, *before), slack):
        return "right"
    return "asked or declined" if is_alike(before, (timers, items), slack) else "wrong"


def test_timers_and_lists_with_no_model(bot):
    found = [(outcome(bot, each), each) for each in lines("household/timers-and-lists.jsonl")]
    counts = Counter(name for name, _ in found)
    for name, request in found:
        if name != "right":
            print(f"{name}: {request['text']}")
    assert at_least("done rightly", counts["right"] / len(found), 0.85, f", {dict(counts)}")
    assert not counts["wrong"]


def test_lists_and_calendar_with_the_keyless_bot(ours):  # noqa: F811
    requests = lines("household/lists-and-calendar.jsonl")
    requests = [each | {"first_tool": FIRST_TOOLS[each["intent"]]} for each in requests]
    _, found = answers(ours, requests)
    for each in found:
        if not each.is_right:
            print(f"{each.request['intent']}, not {each.first_tool!r}: {each.request['text']}")
    by_reflex = sum(each.body.get("via") == "reflex" for each in found)
    detail = f" of {len(found)}, of which {by_reflex} needed no model"
    assert at_least("right first tool", mean(each.is_right for each in found), 0.9, detail)
