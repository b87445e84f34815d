"""The child process. A stranger's file or a model's query may take any memory and any time.

Its input is a line of JSON, which says what to do, and then the bytes to do it with. Its output is
a line of JSON and then the bytes that were made. The JSON of a refusal is its code.
"""

import contextlib
import json
import resource
import sys
from typing import Any

from lambda_function.core import files
from lambda_function.core.records import encode
from lambda_function.features.documents.contents import UnreadableError
from lambda_function.features.documents.readers.kinds import read

MEMORY_BYTES = 1_000_000_000

Outcome = tuple[Any, bytes]


def _read(data: bytes, name: str) -> Outcome:
    contents = read(name, data)
    return encode(contents), contents.database


def _photograph(data: bytes, name: str, page: int) -> Outcome:
    if files.is_named_as_a_picture(name):
        return {}, files.picture(data).jpeg
    from lambda_function.features.documents.readers.pdf import photograph

    return {}, photograph(data, page)


def _query(data: bytes, **request: Any) -> Outcome:
    from lambda_function.features.documents.readers.queries import answer

    return answer(data, **request)


def main() -> None:
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    request = json.loads(sys.stdin.buffer.readline())
    works: Any = {"read": _read, "photograph": _photograph, "query": _query}
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Some libraries print their warnings.
            found, made = works[request.pop("work")](sys.stdin.buffer.read(), **request)
    except UnreadableError as error:
        found, made = str(error), b""
    except MemoryError:
        found, made = "too_long", b""
    sys.stdout.buffer.writelines([json.dumps(found).encode(), b"\n", made])


if __name__ == "__main__":
    main()
