"""The job that runs daily, and after a deployment or a restore."""

from functools import partial

from lambda_function.conversation.notices import Notices
from lambda_function.core.bot import Bot
from lambda_function.storage.collection import Storage
from lambda_function.storage.retention import sweep


def run(bot: Bot, storage: Storage) -> None:
    """One part's failure holds up no other. The first is raised, so the job is tried again."""
    failures = []
    bot.load_collections()
    steps = [each.upkeep for each in bot.features]
    steps.append(partial(sweep, storage))
    steps.append(Notices(bot).tell_of_earlier_writers)
    for step in [*steps, *(each.quota for each in bot.channels.values())]:
        try:
            step()
        except Exception as error:
            failures.append(error)
    if failures:
        raise failures[0]
