"""Where the console of a stack can be opened."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

from kubifuri.client import Client
from kubifuri.processes import Child, address, listen, listen_as_before
from kubifuri.stack import folder


def link(origin: str, client: Client, session_id: str) -> str:
    """Return the console's address, with the token in the fragment, which no tunnel sees."""
    return f"{origin}/#{urlencode({'token': client.token, 'session': session_id})}"


@contextmanager
def origin_for(client: Client, data: Path, *, remote: bool, port: int = 0) -> Iterator[str]:
    """Yield the console's origin: the local stack's own, or a proxy's for a remote stack."""
    if not remote:
        yield client.url
        return
    log = folder.prepare(data) / "logs" / "console.log"
    listener = listen(port) if port else listen_as_before(data / "console-port")
    origin = address(listener)
    with closing(Child("kubifuri.console.proxy", client.url, log=log, listener=listener)):
        yield origin
