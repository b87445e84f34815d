"""What makes a start quicker changes nothing that is stored, checked or dumped."""

from dataclasses import replace
from typing import Annotated
from unittest.mock import Mock

import pytest
from annotated_types import Interval
from langchain_community.chat_message_histories import DynamoDBChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage, messages_from_dict
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from lambda_function.app import App
from lambda_function.conversation.history import SessionHistory, as_entry
from lambda_function.core import schemas
from lambda_function.core.entries import as_items
from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Tool
from lambda_function.storage.sessions import Appended, Session


def test_a_model_turn_reads_and_writes_through_langchains_history(bot, monkeypatch):
    assert issubclass(SessionHistory, DynamoDBChatMessageHistory)
    monkeypatch.setattr(SessionHistory, "messages", [HumanMessage("Petrel"), AIMessage("Aye")])
    monkeypatch.setattr(
        SessionHistory, "add_with", spy := Mock(return_value=Appended(False, False))
    )
    bot.ask("Hello")
    assert "Petrel" in bot.model.last_prompt and bot.export() == []
    assert [each.type for each in spy.call_args.args[0]] == ["human", "ai"]


def test_a_reflexs_turn_is_stored_as_langchain_would_write_it(bot):
    bot.ask("What time is it?")
    stored = [replace(each, at=0) for each in Session(App().storage, bot.session).window().entries]
    assert len(stored) == 4 and stored == [*map(as_entry, messages_from_dict(as_items(stored)))]
    assert bot.export() == bot.export()


def test_an_arguments_limits_are_checked():
    def count(a: Annotated[int, Field(ge=0)], b: Annotated[int, Interval(ge=0)]):
        """Count."""

    assert schemas.checked(Tool(count), {"a": 1, "b": 2}) == {"a": 1, "b": 2}
    with pytest.raises(ToolError, match="greater than or equal to 0"):
        schemas.checked(Tool(count), {"a": 1, "b": -2})


def test_an_owners_nested_models_can_be_dumped_after_a_turn(bot):
    bot.ask("Hello")

    class Item(BaseModel):
        name: str

    class Page(BaseModel):
        items: list[Item]

    items = Page.model_validate({"items": [{"name": "tea"}]}).items
    assert to_jsonable_python(items) == [{"name": "tea"}]
