"""Slack: the Events API in, the Web API out."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import secret, setting


@dataclass(frozen=True)
class SlackSettings:
    slack_signing_secret: str = secret()
    slack_bot_token: str = secret()
    slack_api_url: str = setting("https://slack.com/api", parsers.url)


SETTINGS = SlackSettings
