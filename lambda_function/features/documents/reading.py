"""Has the child process read a file or query a table, or says plainly why it cannot."""

import json
import subprocess
import sys
import tempfile
from typing import Any

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import ExplainedError
from lambda_function.core.message import MAX_FILE_BYTES, File
from lambda_function.core.records import decode
from lambda_function.core.settings import variable
from lambda_function.core.text import as_code, to_json
from lambda_function.features.documents.contents import Contents
from lambda_function.language.detection import Language
from lambda_function.language.phrases import say

READING_SECONDS = 60
READERS = "lambda_function.features.documents.readers"


class DocumentError(ExplainedError):
    def __init__(self, why: str, name: str) -> None:
        self._name, code = as_code(name), f"document_{why}"
        status = 413 if why.startswith("too_") else 400
        super().__init__(say(code, "en", name=self._name), code=code, status=status)

    def explain(self, language: Language, to_owner: bool, in_private: bool) -> str:
        return say(self.code, language, name=self._name)


def read(file: File, deadline: Deadline) -> Contents:
    if len(file.data) > MAX_FILE_BYTES:
        raise DocumentError("too_large", file.name)
    found, database = in_child("read", file, deadline, name=file.name)
    contents = decode(Contents, json.loads(to_json(found)))  # That mends halves of emoji.
    contents.database = database
    return contents


def in_child(work: str, file: File, deadline: Deadline, **request: Any) -> tuple[Any, bytes]:
    """Return what `readers/__main__.py` has found and made."""
    environment = {  # It gets none of our keys.
        "PYTHONPATH": ":".join(each or "." for each in sys.path),
        "LD_LIBRARY_PATH": variable("LD_LIBRARY_PATH"),
        "OPENBLAS_NUM_THREADS": "1",  # Each would reserve memory, which is capped.
        "MPLCONFIGDIR": "" if variable("HOME") else tempfile.gettempdir(),  # As on Lambda.
        "HOME": variable("HOME"),
    }
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", READERS],
            input=b"\n".join([json.dumps({"work": work, **request}).encode(), file.data]),
            env={name: value for name, value in environment.items() if value},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=min(READING_SECONDS, deadline.seconds_left),
        )
    except subprocess.TimeoutExpired:
        raise DocumentError("too_slow", file.name) from None
    line, _, made = done.stdout.partition(b"\n")
    if isinstance(found := "broken" if done.returncode else json.loads(line), str):
        raise DocumentError(found, file.name)
    return found, made
