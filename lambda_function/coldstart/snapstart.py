"""Does a cold start's work before Lambda takes its snapshot.

Priming reads no secret and opens no connection, so every copy makes its own after the restore.
"""

import random
import secrets
import ssl
from importlib import import_module

from lambda_function.coldstart.imports import importing_the_agent
from lambda_function.core.settings import variable
from lambda_function.services import clients

MODULES = (
    "delivery.worker",
    "conversation.agent.loop",
    "conversation.small_model.agents",
    "conversation.erasing",
    "channels.line.messenger",
    "channels.slack.messenger",
    "features.search.serpapi",
    "features.code.building",
)


def register() -> None:
    from snapshot_restore_py import register_after_restore, register_before_snapshot

    register_before_snapshot(prime)
    register_after_restore(reseed)


def prime() -> None:
    with importing_the_agent():
        for name in MODULES:
            import_module(f"lambda_function.{name}")
        from lambda_function.coldstart.rehearsal import rehearse

        for service in ("dynamodb", "secretsmanager", "sqs"):
            clients.aws(service)
        clients.aws("iot-data", variable("IOT_ENDPOINT"))
        rehearse()


def reseed() -> None:
    """Seed the generators anew, or every copy of the snapshot would draw the same numbers."""
    random.seed()
    ssl.RAND_add(secrets.token_bytes(48), 48.0)
