"""OpenAI's protocol, with the real clients and as chat apps use it."""

import base64
import threading

import openai
import psutil
import pytest
import requests
from langchain_openai import ChatOpenAI

from tests.channels.programs import bearer, token, user
from tests.fakes.model import calls, says, streams
from tests.fakes.pictures import picture, shown
from tests.support import TOKEN, unique

pytestmark = pytest.mark.slow


def test_the_openai_package_holds_a_conversation(bot, url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=token(bot, "member"))
    assert [each.id for each in client.models.list()] == ["kubifuri"]
    history = [{"role": "system", "content": "Be brief."}, user("Kestrel")]

    def ask(messages, **options):
        return client.chat.completions.create(model="kubifuri", messages=messages, **options)

    first = ask(history, temperature=0.2)
    assert first.choices[0].message.content == "Re: Kestrel" and first.usage.total_tokens > 0
    history += [first.choices[0].message.model_dump(), user("Petrel")]
    chunks = list(ask(history, stream=True, stream_options={"include_usage": True}))
    assert "".join(c.choices[0].delta.content or "" for c in chunks[:-1]) == "Re: Petrel"
    assert chunks[-1].usage.prompt_tokens and "Be brief." in bot.model.last_prompt
    assert [m["content"] for m in bot.model.last["messages"][1:]] == [
        "Kestrel",
        "Re: Kestrel",
        "Petrel",
    ]
    ask([*history[:-1], user("Heron")])  # The last message was edited.
    assert [m["content"] for m in bot.model.last["messages"][1:]] == [
        "Kestrel",
        "Re: Kestrel",
        "Heron",
    ]
    image = {"url": f"data:image/png;base64,{base64.b64encode(picture(kind='PNG')).decode()}"}
    ask([user([{"type": "image_url", "image_url": image}])])
    assert len(shown(bot.model.last)) == 1
    with pytest.raises(openai.BadRequestError, match="response_format") as refusal:
        ask(history, response_format={"type": "json_object"})
    assert refusal.value.type == "invalid_request_error"
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="gpt-5", messages=history)


def test_langchain_turns_the_head_and_neither_a_retry_nor_a_title_does(bot, url):
    bot.http("POST", "/robot", {"direction": "center"})
    model, before = ChatOpenAI(model="kubifuri", base_url=f"{url}/v1", api_key=TOKEN), bot.moves
    first = model.invoke("look left")
    assert bot.moves == before + 1 and bot.pose[0] > 0
    body = {"model": "kubifuri", "messages": [user("look left")]}
    again = requests.post(f"{url}/v1/chat/completions", json=body, headers=bearer(TOKEN)).json()
    assert again["choices"][0]["message"]["content"] == first.text
    model.invoke(
        "### Task:\nGenerate a concise title.\n<chat_history>\nUSER: look left\n</chat_history>"
    )
    assert bot.moves == before + 1 and "tools" not in bot.model.last
    assert (
        "".join(each.text for each in model.stream([("user", "look left"), first, ("user", "Hi")]))
        == "Re: Hi"
    )


def test_a_home_server_streams_as_it_writes_and_takes_a_members_token(bench, fake_model):
    with bench.serve("--no-head", "--host", "127.0.0.2", "--port", "18731") as (_, client):
        key = bench.run("tokens", "add", "phone").stdout.strip()
        api, is_read = openai.OpenAI(base_url=f"{client.url}/v1", api_key=key), threading.Event()
        fake_model.script(
            streams(says("One thing. And then another. And a third."), lambda: is_read.wait(0.3))
        )
        stream = api.chat.completions.create(model="kubifuri", messages=[user("Tell")], stream=True)
        pieces = [each.choices[0].delta.content or "" for each in stream]
        assert len(pieces) > 2 and "".join(pieces) == "One thing. And then another. And a third."
        assert requests.get(f"{client.url}/local/state", headers=bearer(key)).status_code == 403
        listening = {c.laddr for c in psutil.net_connections() if c.status == "LISTEN"}
        assert {port for host, port in listening if host == "127.0.0.2"} == {18731}


class ChatApp:
    """Sends its whole conversation each time."""

    def __init__(self, bot, key, system="", **fields):
        self._bot, self._key, self._fields = bot, key, {"model": "kubifuri", **fields}
        self.messages = [{"role": "system", "content": system}] if system else []

    def say(self, text):
        self.messages.append(user(text))
        body = self._fields | {"messages": self.messages}
        found = self._bot.http("POST", "/v1/chat/completions", body, headers=bearer(self._key))
        assert found.status == 200, found.body
        self.messages.append(found["choices"][0]["message"])
        return self.messages[-1]["content"]


@pytest.mark.parametrize(
    ("system", "text", "is_background"),
    [
        ("", "# Task: put milk on the list", False),
        ("", "Save a summary of this conversation as a note", False),
        ("", "In my conversation with Aki she gave a book's title. Find it", False),
        ("", "Remember that our group chat name is Kestrels", False),
        ("", "Note this bug:\nUser: hi\nAI: bye", False),
        ("When you create an event, give it a short title.", "Lunch is at noon", False),
        ("", "user:".center(3_000, "\n").join("ab"), False),
        ("", "### Task:\nSuggest 3-5 follow-up questions\n<chat_history>\nUSER: look left", True),
        ("", "Create a concise, 3-5 word title with an emoji for the prompt.\nPrompt: Nod", True),
        ("", "Your task is to reflect the speaker's likely facial expression.\nMessage: Nod", True),
        ("", "Provide a concise, 5-word-or-less title for the conversation, using", True),
        ("", "Analyze this conversation and provide:\n1. A title\n\nUser: Nod\nAI: Done", True),
        ("", "Please generate a four to five word title summarizing our conversation", True),
        ("Generate a concise title that captures the essence of the conversation.", "Nod", True),
        ("你需要将用户的会话总结为 10 个字以内的标题", "user: Nod", True),
        ("Available Tools: []", 'Query: History:\nUSER: """Nod"""', True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_an_apps_own_requests_go_without_tools(bot, url, system, text, is_background):
    ChatApp(bot, token(bot, "member"), system).say(text)
    assert ("tools" not in bot.model.last) == is_background


def test_a_command_keeps_a_chat_app_in_its_conversation(bot, url):
    app = ChatApp(bot, token(bot, "member"), "Be brief.")
    app.say(marker := unique("kestrel"))
    app.say("/help")
    app.say("Petrel")
    assert [m["content"] for m in bot.model.last["messages"][1::2]] == [marker, "Petrel"]
    app.say("/forget")
    app.say("/forget yes")
    assert marker not in bot.everything_stored()


def test_a_yes_confirms_in_a_chat_app(bot, url):
    app = ChatApp(bot, token(bot, "member"), "Be brief.")
    bot.model.script(calls("remember", fact="likes petrels"), says("Well."))
    assert "✓" not in app.say("Hello there")
    app.say("/whoami")
    assert "✓" in app.say("yes")


def test_a_fixed_token_ignores_the_apps_own_name_for_its_user(bot, url):
    assert ChatApp(bot, token(bot, "member", user_id=unique()), user="65f1").say("Hi") == "Re: Hi"
    assert ChatApp(bot, token(bot, "member"), user="").say("Hi") == "Re: Hi"


def test_other_instructions_make_another_request(bot, url):
    key = token(bot, "member")
    for system in ("Be a cat.", "Be a dog."):
        ChatApp(bot, key, system).say("Kestrel")
        assert system in bot.model.last_prompt


def test_two_conversations_that_end_alike_stay_apart(bot, url):
    short, long = ChatApp(bot, key := token(bot, "member")), ChatApp(bot, key)
    long.say("Kestrel"), long.say("Petrel"), short.say("Petrel"), long.say("Heron")
    assert "Kestrel" in bot.model.last_prompt
    short.say("Heron")
    assert "Kestrel" not in bot.model.last_prompt


def test_a_huge_earlier_message_is_no_fault(bot, url):
    app = ChatApp(bot, token(bot, "member"))
    app.messages = [user("![" * 250_000), {"role": "assistant", "content": "Yes."}]
    assert app.say("Kestrel") == "Re: Kestrel"
