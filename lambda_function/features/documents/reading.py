"""Reads a document's text, or says plainly why it cannot."""

import json
import subprocess
import sys

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ExplainedError
from lambda_function.core.message import MAX_FILE_BYTES, File
from lambda_function.core.settings import variable
from lambda_function.core.text import as_code, well_formed
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say

READING_SECONDS = 15
READERS = "lambda_function.features.documents.readers"


class DocumentError(ExplainedError):
    def __init__(self, why: str, name: str) -> None:
        self._name, code = as_code(name), f"document_{why}"
        status = 413 if why.startswith("too_") else 400
        super().__init__(say(code, "en", name=self._name), code=code, status=status)

    def explain(self, language: Language, to_owner: bool, in_private: bool) -> str:
        return say(self.code, language, name=self._name)


def read(file: File, deadline: Deadline) -> list[tuple[str, str]]:
    """Return each part that has text, with its place, such as "page 3"."""
    if len(file.data) > MAX_FILE_BYTES:
        raise DocumentError("too_large", file.name)
    if "." not in file.name:
        raise DocumentError("kind", file.name)
    environment = {  # It gets none of our keys.
        "PYTHONPATH": ":".join(each or "." for each in sys.path),
        "LD_LIBRARY_PATH": variable("LD_LIBRARY_PATH"),
        "OPENBLAS_NUM_THREADS": "1",  # Each would reserve memory, which is capped.
    }
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", READERS, file.name.rpartition(".")[2].lower()],
            input=file.data,
            env={name: value for name, value in environment.items() if value},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=min(READING_SECONDS, deadline.seconds_left),
        )
        found = "broken" if done.returncode else json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        found = "too_slow"
    if isinstance(found, str):
        raise DocumentError(found, file.name)
    return [(well_formed(place), well_formed(text)) for place, text in found]
