"""LINE: the Messaging API."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import secret, setting


@dataclass(frozen=True)
class LineSettings:
    line_channel_secret: str = secret()
    line_channel_access_token: str = secret()
    line_api_url: str = setting("https://api.line.me", parsers.url)


SETTINGS = LineSettings
