import pytest

from lambda_function.app import App
from lambda_function.features.hooks.feature import HOOKS
from lambda_function.storage.tokens import TOKENS
from tests.fakes.served import Served


@pytest.fixture
def url(bot):
    with Served() as server:
        yield server.url
    for collection in (TOKENS, HOOKS):
        collection.of(App().storage).clear()
