"""The routes by which `kubifuri deploy`, `restore` and `doctor` look after a stack."""

from lambda_function.core import version
from lambda_function.core.bot import Bot
from lambda_function.core.gateway import Request, Response, respond
from lambda_function.services import secret


def read_version(_: Request) -> Response:
    return respond({"version": version.VERSION, "build": version.build()})


def start_upkeep(bot: Bot, _: Request) -> Response:
    secret.forget()  # Settings have often just been pushed.
    bot.ask_for_upkeep()
    return respond({})
