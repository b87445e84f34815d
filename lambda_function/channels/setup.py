"""What the checks of chat services say alike about their set-up."""

from lambda_function.core.channel import Channel
from lambda_function.core.component import SwitchedOffError
from lambda_function.core.errors import BotError


def need_all(settings: object, *names: str) -> None:
    """Raise unless all are set. With none set the channel is off, and with some it is at fault."""
    if missing := [name for name in names if not getattr(settings, name.lower())]:
        kind = SwitchedOffError if len(missing) == len(names) else BotError
        raise kind(f"Set {' and '.join(missing)}.")


def signed_in(channel: Channel, name: object) -> str:
    from lambda_function.storage.access import Access  # A webhook does without it.

    if any(map(channel.owns, Access(channel.storage).owners())):
        return f"Signed in as {name}."
    return f"Signed in as {name}. It has no owner yet: send it /whoami, and do as it says."
