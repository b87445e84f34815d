"""Refuses code with a made-up key: it cannot work, and a model will report that it did."""

import ast
import re

from lambda_function.core.errors import ToolError
from lambda_function.language.text_files import expand

KEY = "(?:key|token|secret|password|app_?id)"
PLACEHOLDER = (
    rf"(?i)(?<![a-z])(?:your|insert|replace|dummy|fake|placeholder)[_-][\w-]{{0,40}}{KEY}(?![a-z])"
    rf"|<your_key>|<[\w -]{{0,40}}[_ -]{KEY}>"
    rf"|{KEY}[_-](?:goes[_-])?here\b|\bsk-(?:x{{3}}|\.{{3}})"
)
# Any key that a model gives is made up, as it is never shown one.
NAME_OF_A_KEY = r"(?i)(?:api_?key|access_?token|auth_?token|bot_?token|client_?secret)$"


def refuse_placeholders(tree: ast.Module, label: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.Name | ast.Assign) and _is_placeholder(node):
            raise ToolError(
                f"Refused: {label}, line {node.lineno}, has a placeholder for a key. There are no "
                "keys for code. Use the bot's own tools, or say that this cannot be done."
            )


def _is_placeholder(node: ast.Constant | ast.Name | ast.Assign) -> bool:
    if isinstance(node, ast.Assign):
        names = [target.id for target in node.targets if isinstance(target, ast.Name)]
        is_text = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        return is_text and any(re.search(NAME_OF_A_KEY, name) for name in names)
    text = (
        node.id if isinstance(node, ast.Name) and node.id.isupper() else getattr(node, "value", "")
    )
    return isinstance(text, str) and bool(re.search(expand(PLACEHOLDER, text), text))
