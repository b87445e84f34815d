"""The OAuth tokens of hosted MCP servers. A refresh token may work only once, so one instance
refreshes while the others wait."""

import time
from dataclasses import dataclass, replace
from urllib.parse import quote

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import BotError
from lambda_function.core.jobs import Job
from lambda_function.core.text import digest
from lambda_function.features.plugins.plugin import PluginError
from lambda_function.features.plugins.sources import Source
from lambda_function.services.dynamodb import transact
from lambda_function.services.http import fetch
from lambda_function.services.queue import Queue
from lambda_function.storage.collection import Bookkeeping, Records, Storage

EARLY_SECONDS = 60
LEASE_SECONDS = 30  # Longer than a call.
POLL_SECONDS = 0.2


@dataclass(frozen=True, kw_only=True, repr=False)
class SignIn:
    access_token: str
    refresh_token: str = ""
    valid_until: float = 0  # 0 if the server has not said.
    token_url: str
    client_id: str
    client_secret: str = ""
    is_basic: bool = False  # The secret goes into a header.
    resource: str = ""
    leased_until: float = 0
    has_lapsed: bool = False


SIGN_INS = Bookkeeping("sign_in", SignIn, "owners", "sign_ins", "never", expires=False, backup="no")


def _key(source: Source) -> str:
    """If the address changes, the token does not follow it."""
    return digest(source.location)


def keep(storage: Storage, source: Source, sign_in: SignIn) -> None:
    transact(SIGN_INS.of(storage).put(_key(source), sign_in))


def access_token(storage: Storage, source: Source, deadline: Deadline, refused: str = "") -> str:
    """Return a token that should work, or "" if nobody has signed in. `refused` did not."""
    records = SIGN_INS.of(storage)
    while not source.command and (found := records.get(_key(source))):
        if found.has_lapsed:
            raise PluginError(
                f"Its sign-in has lapsed. Run `kubifuri plugins login {source.title}`."
            )
        is_old = 0 < found.valid_until < time.time() + EARLY_SECONDS
        if found.access_token != refused and not (is_old and found.refresh_token):
            return found.access_token
        when = "#leased_until < :now AND #access_token = :token"
        values = {
            "now": time.time(),
            "until": time.time() + LEASE_SECONDS,
            "token": found.access_token,
        }
        if records.update(
            _key(source), "SET #leased_until = :until", when=when, **values
        ).try_to_apply():
            if token := _refresh(records, source, found):
                return token
        elif deadline.seconds_left < POLL_SECONDS:
            raise PluginError("Its sign-in is being renewed. Try again.")
        else:
            time.sleep(POLL_SECONDS)
    return ""


def _refresh(records: Records[SignIn], source: Source, old: SignIn) -> str:
    """It has its own deadline: an answer that we gave up on would have had the only new token."""
    new = replace(old, leased_until=0)
    try:
        new = _renewed(new)
    finally:
        when = "#access_token = :old"  # Unless an owner has signed in meanwhile.
        [write] = records.put(_key(source), new, when=when, old=old.access_token)
        write.try_to_apply()
    if new.has_lapsed:
        job = Job.for_the_bot("sign_in_lapsed")
        payload = {"name": source.title, "token": digest(old.access_token)[:12]}
        Queue(records.storage.settings).send(replace(job, payload=payload), own_group=True)
    return "" if new.has_lapsed else new.access_token


def _renewed(old: SignIn) -> SignIn:
    if not old.refresh_token:
        return replace(old, has_lapsed=True)
    form = {"grant_type": "refresh_token", "refresh_token": old.refresh_token}
    form |= {"client_id": old.client_id, "resource": old.resource}
    form |= {} if old.is_basic else {"client_secret": old.client_secret}
    basic = (
        (quote(old.client_id, safe=""), quote(old.client_secret, safe="")) if old.is_basic else None
    )
    reply = fetch(
        "POST",
        old.token_url,
        service="The sign-in server",
        deadline=Deadline.after(LEASE_SECONDS / 2),
        data={name: value for name, value in form.items() if value},
        headers={"Accept": "application/json"},
        auth=basic,
    )
    given = reply.json_object()
    if reply.status in (400, 401) or (reply.status == 200 and given.get("error")):
        return replace(old, has_lapsed=True)
    if reply.status != 200 or not isinstance(token := given.get("access_token"), str):
        raise BotError(f"The sign-in server is not working (HTTP {reply.status}).")
    seconds = float(given.get("expires_in") or 0)
    renewed = replace(old, access_token=token, valid_until=seconds and time.time() + seconds)
    return replace(renewed, refresh_token=given.get("refresh_token") or old.refresh_token)
