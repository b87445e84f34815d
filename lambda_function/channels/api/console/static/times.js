// Times in the reader's language and time zone.

import { locale, word } from "./words.js";

const DAY_SECONDS = 86_400;
const MOST_CLOCKS = 4;

const format = (seconds, style) => new Date(seconds * 1000).toLocaleString(locale, style);
const clock = (seconds) => format(seconds, { timeStyle: "short" });
const listed = (items) => new Intl.ListFormat(locale).format(items);
const unique = (items) => [...new Set(items)];

function daysAway(seconds) {
  const midnight = (date) => date.setHours(0, 0, 0, 0) / 1000;
  return Math.round((midnight(new Date(seconds * 1000)) - midnight(new Date())) / DAY_SECONDS);
}

export function dayOf(seconds) {
  const days = daysAway(seconds);
  if (Math.abs(days) <= 1) return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(days, "day");
  const isThisYear = new Date(seconds * 1000).getFullYear() === new Date().getFullYear();
  return format(seconds, { month: "short", day: "numeric", ...(isThisYear ? { weekday: "short" } : { year: "numeric" }) });
}

export const moment = (seconds) => word("dayAt", dayOf(seconds), clock(seconds));

export const brief = (seconds) => (daysAway(seconds) ? dayOf(seconds) : clock(seconds));

/** When a reminder comes. `times` are all of those in one `period`. */
export function schedule({ due, cron, period, times, timezone, rules = [], paused }) {
  if (paused) return word("paused");
  if (!cron && !rules.length) return moment(due);
  return (cron && repetition(period, times, timezone)) || word("repeats", moment(due));
}

/** When an event next is. A whole day has the same date in every zone. */
export function eventTime({ start, all_day: isAllDay, timezone: timeZone, rules }) {
  const when = isAllDay ? format(start, { month: "short", day: "numeric", weekday: "short", timeZone }) : moment(start);
  return rules.length ? word("repeats", when) : when;
}

function repetition(period, times, timeZone) {
  const ofTheDay = (time) => format(time, { timeStyle: "short", hourCycle: "h23" });
  const clocks = unique(times.toSorted((a, b) => ofTheDay(a).localeCompare(ofTheDay(b))).map(clock));
  if (clocks.length > MOST_CLOCKS) return period === "day" && evenGap(times);
  if (period === "day") return word("everyDay", listed(clocks));
  if (period === "week") {
    const fromMonday = (time) => (new Date(time * 1000).getDay() + 6) % 7;
    const ordered = times.toSorted((a, b) => fromMonday(a) - fromMonday(b));
    const days = unique(ordered.map((time) => format(time, { weekday: "long" })));
    if (days.length * clocks.length !== times.length) return ""; // Midnight here cuts through them.
    if (unique(ordered.map(fromMonday)).join("") === "01234") return word("everyWeekday", listed(clocks));
    return word("everyWeek", listed(days), listed(clocks));
  }
  // The 1st in one zone may be the 28th or the 31st in another.
  const isSameDay = (time) => format(time, { day: "numeric" }) === format(time, { day: "numeric", timeZone });
  const date = () => new Date(times[0] * 1000).getDate();
  return period === "month" && times.every(isSameDay) && word("everyMonth", date(), listed(clocks));
}

function evenGap(times) {
  const gaps = unique([...times.slice(1), times[0] + DAY_SECONDS].map((time, index) => time - times[index]));
  const [amount, unit] = gaps[0] % 3600 ? [gaps[0] / 60, "minute"] : [gaps[0] / 3600, "hour"];
  const length = amount.toLocaleString(locale, { style: "unit", unit, unitDisplay: "long" });
  return gaps.length === 1 && word("every", length);
}
