import pytest
from hypothesis import settings

settings.register_profile("long", settings.get_profile("seeded"), max_examples=2_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")
