"""Reports to LangSmith, if the owner has turned that on. It would read only the environment."""

import contextlib
import logging
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from lambda_function.core.deadline import Deadline
from lambda_function.core.settings import Settings
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings
from lambda_function.services.telemetry import log_failure

FLUSH_SECONDS = 1  # It may come after the turn's deadline, in the time that is kept for saving.


@contextlib.contextmanager
def reporting(turn: Turn, settings: Settings) -> Iterator[None]:
    own = settings.of(ModelSettings)
    if not own.langsmith_tracing:
        yield
        return
    from langsmith import tracing_context

    client = _client(
        api_url=own.langsmith_endpoint,
        api_key=own.langsmith_api_key,
        workspace_id=own.langsmith_workspace_id or None,
        hide_inputs=own.langsmith_hide_inputs,
        hide_outputs=own.langsmith_hide_outputs,
    )
    about = {"session_id": turn.message.chat.session_id, "turn": turn.short_id}
    try:
        with tracing_context(
            enabled=True, client=client, project_name=own.langsmith_project, metadata=about
        ):
            yield
    finally:
        # Lambda freezes the thread that sends, as soon as the invocation has ended.
        with contextlib.suppress(TimeoutError):
            Deadline.after(FLUSH_SECONDS).run(client.flush)


@lru_cache(maxsize=2)
def _client(**options: Any) -> Any:
    from langsmith import Client

    logging.getLogger("langsmith").setLevel(logging.CRITICAL)  # Its warnings quote what it sends.
    on_error = partial(log_failure, "report to LangSmith failed")
    return Client(**options, anonymizer=_without_errors_text, tracing_error_callback=on_error)


def _without_errors_text(data: dict[str, Any]) -> dict[str, Any]:
    """Keep only the kind of an error, as a provider's text may quote its key."""
    if data.keys() == {"error"}:
        return {"error": str(data["error"]).partition("(")[0]}
    match data:
        case {
            "generations": [[{"message": {"kwargs": {"response_metadata": {"status_code": n}}}}]]
        }:
            return {"status_code": n}  # LangChain gives an error's whole body as the output.
    return data
