"""Calendar feeds, and the rules of repeats."""

from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from hypothesis import example, given

from lambda_function.core.clock import Deadline
from lambda_function.features.calendar import Feed, feeds
from lambda_function.features.reminders import times
from tests.parsers.inputs import edited, runs
from tests.support import unique

NOW = datetime(2027, 3, 10, tzinfo=ZoneInfo("America/New_York"))
FEED = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:a
SUMMARY:Piano
DTSTART;TZID=Tokyo Standard Time:20270302T160000
DURATION:PT1H
RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=TU,FR;COUNT=9
EXDATE;TZID=Asia/Tokyo:20270316T160000
END:VEVENT
END:VCALENDAR
"""
RULES = [
    "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,WE;BYHOUR=9;BYMINUTE=30",
    "RRULE:FREQ=MONTHLY;BYDAY=MO,TU;BYSETPOS=-1;BYHOUR=2;UNTIL=20280229T000000Z",
    "DTSTART:20270401T090000\nRRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=29;COUNT=3",
    "RRULE:FREQ=MINUTELY;INTERVAL=30;BYHOUR=8,9",
]
PARTS = ["0", "-1", "24", "30", "60", "366", "SECONDLY", "DAILY", "BYWEEKNO", "5MO", "99991231"]


@runs(0.4)
@given(text=edited(FEED, extra=PARTS))
def test_a_damaged_feed_is_named_as_missing_or_gives_only_the_days_asked_for(folder, text):
    (file := folder / f"{unique()}.ics").write_text(text, "utf-8")
    end = NOW + timedelta(7)
    try:
        found = feeds.occurrences(Feed(str(file)), NOW, end, Deadline.after(60))
    except feeds.FeedError as error:
        assert error.code != "feed_unreachable"
        return
    assert all(each.start < end and each.end >= NOW and each.title for each in found)


@runs(0.5)
@given(edited(*RULES, extra=PARTS).map(times.tidy))
@example("RRULE:FREQ=MONTHLY;BYDAY=366MO;BYHOUR=2")
def test_a_rule_is_refused_or_gives_times_to_come_in_order(text):
    if not times.is_a_fixed_form(text):
        return
    try:
        timing = times.first_time(text, NOW)
    except (ValueError, OverflowError):
        return
    later = [*islice(timing.repeat.after(timing.first), 20)] if timing.repeat else []
    assert timing.first >= NOW and all(a < b for a, b in pairwise([timing.first, *later]))
