"""Does a cold start's work before anyone waits: on a schedule, or before Lambda takes a snapshot.

Priming reads no secret and opens no connection, so every copy makes its own after the restore.
"""

import random
import secrets
import ssl
from functools import cache
from importlib import import_module

from lambda_function.app import App, parse_settings
from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core.settings import variable
from lambda_function.language.phrases import built_in
from lambda_function.services import clients

MODULES = (
    *("delivery.worker", "channels.api.chat", "conversation.small_model.agents"),
    *("channels.line.messenger", "channels.slack.messenger", "features.search.serpapi"),
)
COMPLETION = {
    "choices": [{"message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
}


def warm(app: App, *, takes_turns: bool) -> None:
    """Load what a message will need, and open its connections. It changes nothing."""
    _ = app.channels, app.settings
    clients.aws("sqs")
    if takes_turns:
        prime()
        app.load_collections()
        from lambda_function.storage.sessions import Session

        Session(app.storage, "kubifuri warm").window()


def register_for_snapstart() -> None:
    from snapshot_restore_py import register_after_restore, register_before_snapshot

    register_before_snapshot(prime)
    register_after_restore(reseed)


@cache
def prime() -> None:
    """Import what a turn needs, build the AWS clients, and rehearse a turn."""
    with importing_the_agent():
        for name in MODULES:
            import_module(f"lambda_function.{name}")
        for service in ("dynamodb", "secretsmanager", "sqs"):
            clients.aws(service)
        clients.aws("iot-data", variable("IOT_ENDPOINT"))
        _rehearse()


def reseed() -> None:
    """Seed the generators anew, or every copy of the snapshot would draw the same numbers."""
    random.seed()
    ssl.RAND_add(secrets.token_bytes(48), 48.0)


def _rehearse() -> None:
    """Run the libraries' share of a turn once, in memory, since their first run is the slow one."""
    # Here, so that they come after `prime` has made imports cheaper.
    from langchain.agents import create_agent
    from langchain_core.messages import HumanMessage

    from lambda_function.conversation.agent import specification
    from lambda_function.conversation.turn import new_turn
    from lambda_function.core.clock import Deadline
    from lambda_function.core.reply import Step
    from lambda_function.language.detection import LANGUAGES
    from lambda_function.language.templates import prepare, readings
    from lambda_function.models.clients import model_that_answers
    from lambda_function.models.messages import step_messages

    built_in("en")
    for language in LANGUAGES:
        prepare(language)
    app = App()
    app.settings = parse_settings({"STATE_TABLE": "unused"})  # The secret must not be read.
    turn = new_turn(app, app.api_message("rehearsal", "Hello"), Deadline.after(0))
    turn.tools.false_claims("Hello. こんにちは。")
    for words in ("look up", "上を見て", "往上看"):  # Loads hassil, and each language's sentences.
        list(readings(words))
    tools = [specification(tool) for feature in app.all_features for tool in feature.tools(turn)]
    messages = [HumanMessage("Hello"), *step_messages(Step("look", {}, "", ok=True))]
    agent = create_agent(model_that_answers(COMPLETION), tools, system_prompt="Answer.")
    agent.invoke({"messages": [*messages]})
