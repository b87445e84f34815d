from contextlib import ExitStack

import pytest

from lambda_function.models import profiles
from tests.fakes.providers.hosted import Bedrock


@pytest.fixture
def start(bot):
    """Starts a provider's server. The first becomes the bot's model."""
    with ExitStack() as servers:

        def start(kind, *, is_main=True):
            server = servers.enter_context(kind())
            if isinstance(server, Bedrock):
                server.keys = bot.aws.keys("ChatFunction")
            if is_main:
                bot.set(**server.settings)
                bot.model = server
            return server

        yield start
    profiles._learned.clear()  # The next server may get the same port.
