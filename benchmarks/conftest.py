from tests.conftest import *  # noqa: F403  The same stack and fake services.
