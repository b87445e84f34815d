"""Where a reflex does without pydantic or LangChain, the result is the same as with them."""

from typing import Annotated

import pytest
from annotated_types import Interval
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import messages_from_dict
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from lambda_function.app import App
from lambda_function.core import schemas
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import ToolError
from lambda_function.core.message import Sender
from lambda_function.core.turn import Tool
from lambda_function.features.plugins.sources import _entry
from lambda_function.storage.sessions import Session
from tests.fakes.model import calls, says

VALUES = st.sampled_from(
    [*"left nod timer 5 x".split(), "", "\ud800", "x" * 501, True, 0, 90, 91, 181, -1, 2.5, 10**400]
) | st.sampled_from([float("nan"), ["a"], {}])


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_arguments_that_pass_as_plain_pass_pydantic_unchanged(bot, data):
    if not hasattr(bot, "functions"):
        app = App()
        message = app.channels["api"].message(Sender(session_id="s"), "", app.attempt)
        turn = app.new_turn(message, Deadline.after(5))
        tools = [tool for each in app.all_features for tool in each.tools(turn)]
        bot.functions = [schemas._function(tool) for tool in tools if tool.schema is None]
    function = data.draw(st.sampled_from(bot.functions))
    optional = dict.fromkeys(schemas._parameters(function), VALUES)
    args = data.draw(st.fixed_dictionaries({}, optional=optional))
    if (plain := schemas._plainly_valid(function, args)) is not None:
        assert repr(plain) == repr(dict(schemas._model(function).model_validate(args)))


def test_a_turn_is_stored_as_langchain_would_write_it(bot):
    bot.model.script(calls("search", query="q"), calls("no_such_tool"), says("Done."))
    bot.ask("Search")
    entries = Session(App().storage, bot.session).window().entries
    stored = [{"type": each["type"], "data": each["data"]} for each in entries]
    assert len(stored) == 6 and stored == [*map(_entry, messages_from_dict(stored))]
    assert bot.export() == bot.export()


def test_a_limit_of_another_kind_is_left_to_pydantic():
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
