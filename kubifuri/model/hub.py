"""A repository on Hugging Face, read by ranges of bytes.

The hub's own client begins a file anew after an interruption, and keeps a whole copy of it.
"""

import json
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url, model_info
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff  # type: ignore[attr-defined]

from kubifuri.errors import CommandError

PIECE_BYTES = 32_000_000
SECONDS = 60


class Repository:
    def __init__(self, name: str) -> None:
        info = model_info(name, timeout=SECONDS)
        self.name, self.commit = name, str(info.sha)
        self.files = [file.rfilename for file in info.siblings or []]

    def size(self, file: str) -> int:
        return get_hf_file_metadata(self._url(file), timeout=SECONDS).size or 0

    def json(self, file: str) -> Any:
        return json.loads(self._get(file, {}))

    def read(self, file: str, start: int, end: int) -> bytes:
        ranges = [(at, min(at + PIECE_BYTES, end) - 1) for at in range(start, end, PIECE_BYTES)]
        data = b"".join(self._get(file, {"Range": f"bytes={a}-{b}"}) for a, b in ranges)
        if len(data) != end - start:
            raise CommandError(f"The hub did not send the part of {file} that was asked for.")
        return data

    def _get(self, file: str, headers: dict[str, str]) -> bytes:
        response = http_backoff(
            "GET", self._url(file), headers=build_hf_headers() | headers, timeout=SECONDS
        )
        hf_raise_for_status(response)
        return response.content

    def _url(self, file: str) -> str:
        return hf_hub_url(self.name, file, revision=self.commit)
