"""Runs the libraries' share of a turn once, in memory, since their first run is the slow one."""

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from lambda_function.app import API, App, parse_settings
from lambda_function.conversation.agent.tool_use import specification
from lambda_function.conversation.claims import ClaimCheck
from lambda_function.conversation.turns import Conversation
from lambda_function.core.deadline import Deadline
from lambda_function.core.message import Attempt, Sender
from lambda_function.core.reply import Step
from lambda_function.language.detection import LANGUAGES
from lambda_function.language.phrases import built_in
from lambda_function.language.templates import readings
from lambda_function.models import clients
from lambda_function.models.messages import step_messages

COMPLETION = {
    "choices": [{"message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
}


def rehearse() -> None:
    for language in LANGUAGES:
        built_in(language)
    app = App()
    app.settings = parse_settings({"STATE_TABLE": "unused"})  # The secret must not be read.
    message = app.channels[API].message(Sender(session_id="rehearsal"), "Hello", Attempt())
    turn = Conversation(app).new_turn(message, Deadline.after(0))
    ClaimCheck(turn, [], has_more=False).correction("Hello. こんにちは。")
    for words in ("look up", "上を見て", "往上看"):  # Loads hassil, and each language's sentences.
        list(readings(words))
    tools = [specification(tool) for feature in app.all_features for tool in feature.tools(turn)]
    messages = [HumanMessage("Hello"), *step_messages(Step("look", {}, "", ok=True))]
    agent = create_agent(clients.model_that_answers(COMPLETION), tools, system_prompt="Answer.")
    agent.invoke({"messages": [*messages]})
