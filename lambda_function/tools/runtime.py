"""What LangChain hands to each tool."""

from langchain.tools import ToolRuntime
from pydantic_core import CoreSchema, core_schema

from lambda_function.core.turn import Turn


class Runtime(ToolRuntime[Turn]):
    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        """Left alone, pydantic would spend 60 ms on our fields for every tool, at every start."""
        return core_schema.any_schema()
