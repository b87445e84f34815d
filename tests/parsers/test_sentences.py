"""Reflexes, owners' sentences, times as people say them, and cron."""

import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import example, given
from hypothesis import strategies as st

from lambda_function.core import feature
from lambda_function.core.errors import SettingsError, ToolError
from lambda_function.features.reminders import times
from lambda_function.language import detection, when
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.sentence_files import check, read_own
from lambda_function.language.templates import readings
from tests.parsers.inputs import edited, joined, runs
from tests.support import head_reflex

COMMANDS = ["look right", "look down a little", "右を向いて", "左上を30度向いて", "看左邊"]
REQUESTS = [
    *COMMANDS,
    "remind me to call Mei tomorrow at 8:30 pm",
    "set a timer for 1 hour and 5 minutes",
    "what's the weather in Paris on Friday?",
    "明日の朝7時半に薬を飲むようにリマインドして",
    "10分のタイマー",
    "明天下午3點提醒我開會",
]
TIMES = [
    *("tomorrow at 8:30 pm", "ten to 8", "in 2 hours and 5 minutes", "March 31 at 12 am"),
    *("every Sunday night at 1", "every weekday at 7", "next Monday at noon", "in 3 days"),
    *("明日の朝7時半", "毎週月曜日の夜12時", "2月29日の9時5分前", "下週一下午3點", "每天晚上12點"),
]
NUMBERS = ["0", "00", "12", "13", "24", "29", "31", "59", "60", "180", "1.5", "-1", "half", "十"]
NOW = st.builds(
    lambda moment, zone: moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)),
    st.sampled_from([datetime(2028, 2, 28), datetime(2027, 3, 13), datetime(2027, 11, 6)]).flatmap(
        lambda day: st.integers(0, 3 * 24 * 4).map(lambda n: day + n * timedelta(minutes=15))
    ),
    st.sampled_from(["Asia/Tokyo", "America/New_York"]),
)
OWN = """names = ["Robo"]
[en.answers]
time = "It is {clock}."
[[en.requests]]
intent = "look"
sentences = ["(peek|glance) [to the] right [{number:degrees}]", "eyes <opening> right"]
slots = { direction = "right" }
"""


@given(
    st.sampled_from([("right", "右"), ("left", "左"), ("up", "上"), ("down", "下")]),
    st.sampled_from(["look {0} {2} degrees", "{1}に{2}度向いて", "向{1}轉{2}度"]),
    st.sampled_from([0, 1, 180, 181]) | st.integers(0, 400),
)
@runs(0.15)
def test_a_reflex_has_the_direction_and_degrees_that_were_said_or_is_none(way, frame, degrees):
    expected = (way[0], degrees) if 0 < degrees <= 180 else None
    assert head_reflex(frame.format(*way, degrees)) == expected


@runs(0.5)
@given(
    st.sampled_from([*COMMANDS, "往下看一點"]),
    st.sampled_from(
        ["don't {}", "{}?", "「{}」", "不要{}", "{}はだめ", "{}嗎", "{0} {0}", "if I say {}"]
    ),
)
def test_a_command_inside_a_negation_question_or_quotation_is_no_reflex(command, frame):
    assert head_reflex(command) and not head_reflex(frame.format(command))


@runs(0.25)
@given(edited(*REQUESTS, extra=NUMBERS), st.sampled_from(LANGUAGES))
def test_a_reading_of_any_message_has_only_whole_numbers_in_range(text, usual):
    for heard in readings(text, usual):
        numbers = [each for each in heard.slots.values() if not isinstance(each, str)]
        assert all(isinstance(each, int) and -7 <= each <= 180 for each in numbers)


@runs(0.3)
@given(edited(*TIMES, extra=NUMBERS), NOW, st.sampled_from(["reminder", "alarm", "timer"]))
def test_a_time_that_we_understand_is_to_come_or_is_refused_as_past(text, now, kind):
    if (slots := when.read(text)) is None or not (said := when.When.of(slots)).exists():
        return
    if fixed := times.fixed_form(said, now, kind):
        assert times.is_a_fixed_form(fixed)
        if times.first_time(fixed, now).first.timestamp() <= now.timestamp():
            assert said.day(now.date())  # With no day, the next such time is meant.


@runs(0.3)
@given(
    edited(
        *("30 9 * * 1-5", "*/5 8-18 1,15 JAN MON#2", "0 0 L 2 *", "0 9,21 * * 5L"),
        *("2028-02-29 09:00", "2028-03-01T09:00+09:00", "in 1.5 hours", "1:30"),
        extra=[*NUMBERS, "9999", "0001", "LW"],
    ).map(times.tidy),
    NOW,
)
def test_a_fixed_form_is_refused_or_is_to_come_and_keeps_its_distance(text, now):
    if not times.is_a_fixed_form(text):
        return
    try:
        due, cron = times.first_time(text, now, gap := timedelta(minutes=5))
    except ToolError:
        return
    assert due.timestamp() > now.timestamp()
    if cron:
        later = [each.timestamp() for each in times.occurrences(cron, now, 30)]
        assert min(b - a for a, b in pairwise(later)) >= gap.total_seconds()


@runs(0.25)
@given(edited(OWN, extra=["{0..9}", "{place}", "<when>", "(a;b)", "[]", "()", "（", "｛", "＜"]))
@example(OWN.replace("peek", "（"))
@example(OWN.replace("{number", r"{\nnumber"))
@example("names = " + "9" * 5_000)
def test_an_owners_sentences_are_refused_or_break_no_reflex(text):
    try:
        own = read_own(text)
    except ValueError as error:
        assert re.match("is not valid TOML|must |has ", str(error))
        return
    try:
        check(own)
    except SettingsError:
        return
    assert "time" in [each.intent for each in readings("what time is it", own=own)]
    assert all(each.intent for each in readings("peek right 20", own=own))
    for answer in own.answers.get("en", {}).values():
        answer.format(clock="9:00")


@runs(0.25)
@given(joined(*"/／` \n\u200b?。ａ¨", "help", "yes"))
def test_a_command_has_a_slash_and_an_argument_as_typed(text):
    name, argument = feature.split(text)
    assert argument in text.replace("\u200b", "")
    assert not name or text.replace("\u200b", "").lstrip()[0] in "/／`"


@runs(0.15)
@given(joined(*"/a1é한あ气氣気的𠮷 ", "https://a.example", "\ud800"), st.sampled_from(LANGUAGES))
def test_any_text_has_a_language_that_it_can_be_in(text, preferred):
    assert detection.detect(text, preferred) in (detection.candidates(text) or [preferred])
