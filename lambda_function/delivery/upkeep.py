"""The job that runs daily, and after a deployment or a restore: it makes lost schedules anew."""

import uuid
from functools import partial

from lambda_function.conversation.notices import Notices
from lambda_function.core.bot import Bot
from lambda_function.services.queue import Queue
from lambda_function.storage import pictures
from lambda_function.storage.tables import Storage

KIND = "upkeep"


def ask_for(bot: Bot) -> None:
    Queue(bot.settings).send(bot.channel_of("").job(KIND, KIND, uuid.uuid4().hex), apart=True)


def run(bot: Bot, storage: Storage) -> None:
    """One part's failure holds up no other. The first is raised, so the job is tried again."""
    failures = []
    steps = [each.upkeep for each in bot.features]
    steps.append(partial(pictures.expire_all, storage))
    steps.append(Notices(bot, storage).tell_of_earlier_writers)
    for step in [*steps, *(each.quota for each in bot.channels.values())]:
        try:
            step()
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
