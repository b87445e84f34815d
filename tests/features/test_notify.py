from tests.fakes import slack
from tests.fakes.model import calls
from tests.support import unique

TO_OWNER = {"text": "Rain", "to": "owner"}


def test_a_message_that_reached_the_owner_on_line_is_not_one_on_slack(channels, bot):
    bot.set(OWNER_IDS=f"line:{channels.user}")
    bot.model.script(calls("notify", **TO_OWNER, channel="slack"), calls("notify", **TO_OWNER))
    channels.deliver(slack.signed(slack.event("Tell the owner", channel=unique("D"))))
    assert (
        channels.line.texts[-1].endswith("Rain") and "did not succeed" in channels.slack.texts[-1]
    )
