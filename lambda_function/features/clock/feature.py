"""The date and time. They are a tool, so that the system prompt never changes."""

from lambda_function.core.bot import Bot
from lambda_function.core.clock import now_in
from lambda_function.core.feature import Feature
from lambda_function.core.reply import Step
from lambda_function.core.turn import Example, Tool, Turn
from lambda_function.storage.tables import Storage

EXAMPLE = Example(
    "What day is it today?",
    [Step("get_date_time", {}, "It is 09:00 on Saturday, 2000-01-01 in UTC (UTC+0000).", ok=True)],
    "It is 09:00 on Saturday, 2000-01-01.",
)


class Clock(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        return [Tool(self.get_date_time, examples=(EXAMPLE,))]

    def get_date_time(self, turn: Turn, timezone: str | None = None) -> str:
        """Get the current time, date and weekday. Give an IANA timezone only for another place."""
        now = now_in(timezone or turn.timezone)
        return f"It is {now:%H:%M} on {now:%A, %Y-%m-%d} in {now.tzinfo} (UTC{now:%z})."


def build(bot: Bot, storage: Storage) -> Feature:
    return Clock()
