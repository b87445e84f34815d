from contextlib import closing

import pytest

from kubifuri.stack.cloud import Cloud


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    """An emulator with a stack in it, which stands for an owner's AWS account."""
    with closing(Cloud(tmp_path_factory.mktemp("account"))) as cloud:
        cloud.deploy()
        yield cloud
