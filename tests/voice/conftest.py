import os

import pytest

from tests.commands import Workbench
from tests.fakes import model
from tests.voice.studio import Studio


@pytest.fixture(scope="package")
def studio(tmp_path_factory):
    with Studio(tmp_path_factory.mktemp("studio"), dict(os.environ)) as found:
        yield found


@pytest.fixture(scope="package")
def brain(tmp_path_factory):
    """A stack for the robot `desk`: its client, its model, and its broker's address and key."""
    with model.FakeModel() as fake:
        settings = {"OPENAI_BASE_URL": f"{fake.url}/v1", "OPENAI_API_KEY": model.KEY}
        bench = Workbench(tmp_path_factory.mktemp("brain"), settings | {"ROBOT_NAME": "desk"})
        with bench.serve("--no-head") as (_, client):
            client.chat("warm", "Hello こんにちは")
            stack = bench.parameters()
            broker = stack["AWS_ENDPOINT_URL"].replace("//", f"//{stack['AWS_ACCESS_KEY_ID']}@")
            yield client, fake, broker
