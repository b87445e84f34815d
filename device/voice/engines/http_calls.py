"""Calls an audio server over HTTP."""

import wave
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from device.voice.config import Engine
from device.voice.engines import EngineError

SECONDS = (3, 30)  # To connect, and to answer.


def post(server: Engine, path: str, **options: Any) -> requests.Response:
    headers = {"Authorization": f"Bearer {server.api_key}"} if server.api_key else {}
    url = server.url.rstrip("/") + path
    response = requests.post(url, headers=headers, timeout=SECONDS, **options)
    response.raise_for_status()
    return response


@contextmanager
def explained(server: Engine) -> Iterator[None]:
    """The library's own messages quote the address, which may hold what was said."""
    about = f"The {server.engine} server"
    try:
        yield
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "an error")
        raise EngineError(
            f"{about} answered {status}. Check url, model, name and api_key."
        ) from None
    except (requests.ConnectionError, requests.Timeout):
        raise EngineError(f"{about} could not be reached. Check url.") from None
    except (OSError, ValueError, KeyError, TypeError, wave.Error):
        raise EngineError(f"{about} gave an answer that cannot be read.") from None
