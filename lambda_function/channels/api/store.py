"""By what a request that names no session is led back to its own."""

from dataclasses import dataclass

from lambda_function.storage.collection import Bookkeeping


@dataclass(frozen=True)
class Pointer:
    chat: str  # The session's id.
    message: str
    at: float


# Each is kept under a digest, and holds no text.
POINTERS = Bookkeeping("pointer", Pointer, "person", erased="with_owner", days=30, backup="no")
# How far the worker is with a message from the console.
PROGRESS = Bookkeeping("sending", dict, erased="with_anything", days=1, backup="no", is_large=True)
# They are listed together. Each names its `session`, and goes with that.
TITLES = Bookkeeping("title", dict, "owners", "titles", expires=False)
