"""What each kind of token may reach."""

import pytest
from openapi_core import OpenAPI

from lambda_function import handler
from lambda_function.app import App
from lambda_function.channels.api.description import PRIVATE, VARIABLE
from lambda_function.core.component import route
from tests.channels.programs import bearer, token
from tests.fakes.model import calls, fails, says
from tests.support import TOKEN, http_event, unique

pytestmark = pytest.mark.slow


ANYONES = {
    "POST /chat",
    "POST /uploads",
    "GET /v1/models",
    "POST /v1/chat/completions",
    "POST /mcp",
}
ANYONES |= {f"GET /sessions/x/{part}" for part in ("messages", "records", "inbox")} | {
    "DELETE /sessions/x"
}


def routes():
    return route.among(App().components()).values()


def test_every_route_with_every_kind_of_token(bot, url):
    revoked = bot.http("POST", "/tokens", {"name": "a", "role": "owner"})
    assert bot.http("DELETE", f"/tokens/{revoked['id']}")["revoked"]
    tokens = {role: token(bot, role) for role in ("owner", "member", "guest")}
    forged = tokens["owner"][:-1] + ("0" if tokens["owner"][-1] != "0" else "1")
    tokens |= {"main": TOKEN, "none": "", "revoked": revoked["token"], "forged": forged}
    assert tokens["owner"][-20:] not in bot.everything_stored() + str(
        bot.http("GET", "/tokens").body
    )
    for each in (each for each in routes() if each.needs_token):
        name = f"{each.method} {VARIABLE.sub('x', each.path)}"
        for kind, value in tokens.items():
            status = (
                bot.http(*name.split(), "{}", headers=bearer(value), query={"skip": "model"}).status
                if name != "POST /mcp"
                else handler(http_event("POST", "/mcp", {}, headers=bearer(value)))["statusCode"]
            )
            refusal = 401 if kind in ("none", "revoked", "forged") else None
            refusal = 403 if kind in ("member", "guest") and name not in ANYONES else refusal
            assert (status if status in (401, 403) else None) == refusal, (name, kind)
    open_to_all = {each.path.split("/")[1] for each in routes() if not each.needs_token}
    assert open_to_all == {
        "",
        "console",
        "line",
        "callback",
        "slack",
        "calendar",
        "hook",
        "openapi.json",
    }


def test_a_members_token_reaches_only_its_own(bot, url):
    bot.ask("Kestrel")
    bot.model.script(calls("remember", fact="likes petrels"), says("Noted."))
    bot.ask("Remember that I like petrels", user_id="aki", session=unique())
    own, akis = bearer(token(bot, "member")), bearer(token(bot, "member", user_id="aki"))

    def chat(headers, **fields):
        return bot.http(
            "POST", "/chat", {"session_id": bot.session, "prompt": "Hi", **fields}, headers=headers
        )

    for fields in ({}, {"user_id": "aki"}, {"console": True}):
        assert chat(own, **fields)["session_id"] == bot.session
        assert "Kestrel" not in bot.model.last_prompt and "petrels" not in bot.model.last_prompt
    assert chat(akis).status == 200 and "petrels" in bot.model.last_prompt
    assert chat(own, role="owner").status == chat(akis, user_id="mei").status == 403
    assert "owners" in chat(own, prompt="/people")["reply"]
    assert len(bot.http("GET", f"{bot.path()}/messages", headers=own)["messages"]) == 6
    bot.http("DELETE", bot.path(), headers=own)
    assert "Kestrel" in bot.contents()
    bot.ask("/forget", user_id="aki"), bot.ask("/forget yes", user_id="aki")


def test_the_description_is_valid_and_has_each_public_route(bot):
    found = bot.http("GET", "/openapi.json", headers={}).body
    OpenAPI.from_dict(found)
    described = {
        (m.upper(), path): e for path, ways in found["paths"].items() for m, e in ways.items()
    }
    public = [each for each in routes() if each.path != "/" and not each.path.startswith(PRIVATE)]
    assert len(described) == len(public) + 1
    for (method, path), operation in described.items():
        result = handler(http_event(method, path.replace("{id}", "x"), "{}", headers={}))
        assert operation["summary"] and "no such route" not in result["body"], path
        assert (result["statusCode"] == 401) == bool(operation["security"]), path


def test_only_an_owners_token_gets_the_providers_own_words(bot):
    def translated(role):
        bot.model.script(fails(401, "No", "invalid_api_key"))
        headers = bearer(token(bot, role)) | {"kubifuri-language": "en"}
        body = {"session_id": unique(), "prompt": "Hello"}
        return bot.http("POST", "/chat", body, headers=headers)["error"]["translated"]

    assert "reason given" in translated("owner") and "reason given" not in translated("member")
