"""What makes a start quicker changes nothing that is stored, checked or dumped."""

from typing import Annotated

import pytest
from annotated_types import Interval
from langchain_core.messages import messages_from_dict
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from lambda_function.app import App
from lambda_function.core import schemas
from lambda_function.core.errors import ToolError
from lambda_function.core.turn import Tool
from lambda_function.storage.history import _entry
from lambda_function.storage.sessions import Session
from tests.fakes.model import calls, says


def test_a_turn_is_stored_as_langchain_would_write_it(bot):
    bot.model.script(calls("search", query="q"), calls("no_such_tool"), says("Done."))
    bot.ask("Search")
    entries = Session(App().storage, bot.session).window().entries
    stored = [{"type": each["type"], "data": each["data"]} for each in entries]
    assert len(stored) == 6 and stored == [*map(_entry, messages_from_dict(stored))]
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
