"""`Bot`, the type by which the lower layers know `app.App`. They may not import it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lambda_function.app import App as Bot
else:
    Bot = Any

__all__ = ["Bot"]
