"""What the bot said unasked in an API session, which has no chat service to push to."""

import time
from typing import Any

from lambda_function.core.settings import Settings
from lambda_function.services.dynamodb import transact
from lambda_function.storage.state import Partition, days_from_now


class Inbox:
    def __init__(self, settings: Settings, session_id: str) -> None:
        self._state = Partition.of_session(settings, session_id)

    def add(self, key: str, text: str) -> None:
        """A second message with the same key takes the place of the first."""
        message = {"id": key, "time": time.time(), "text": text}
        transact(self._state.put_document(f"inbox#{key}", message, expires_at=days_from_now(1)))

    def after(self, moment: float) -> list[dict[str, Any]]:
        found = [message for _, message in self._state.documents("inbox#")]
        return sorted((m for m in found if m["time"] > moment), key=lambda m: m["time"])
