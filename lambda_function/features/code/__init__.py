"""Code that a model writes, which is checked, run, and kept as tools."""

from dataclasses import dataclass

from lambda_function.core import parsers
from lambda_function.core.settings import setting


@dataclass(frozen=True)
class CodeSettings:
    code_model: str = setting()
    workshop_function: str = setting()
    workshop_url: str = setting(parse=parsers.url)


SETTINGS = CodeSettings
