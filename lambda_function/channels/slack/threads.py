"""A Slack channel's threads, each a session: which the bot is in, and who has written in which."""

from lambda_function.core.messages import Incoming
from lambda_function.core.settings import Settings
from lambda_function.core.text import digest
from lambda_function.services.dynamodb import transact
from lambda_function.storage.state import Partition


def has_joined(message: Incoming, settings: Settings) -> bool:
    return Partition.of_session(settings, message.session_id).get("joined") is not None


def join(message: Incoming, settings: Settings) -> None:
    thread, channel = (
        Partition.of_session(settings, s) for s in (message.session_id, message.chat)
    )
    trail = _prefix(message) + message.session_id
    if not channel.get(trail):
        transact([thread.put("joined", {}), channel.put(trail, {})])


def sessions_in_chat(message: Incoming, settings: Settings) -> set[str]:
    """This session, and the others of its channel in which the same person has written."""
    trails = Partition.of_session(settings, message.chat).keys(_prefix(message))
    return {message.session_id, *(key["sk"].removeprefix(_prefix(message)) for key in trails)}


def _prefix(message: Incoming) -> str:
    return f"thread#{digest(message.person)}#"
