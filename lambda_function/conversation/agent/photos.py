"""Shows the model the photos that its tools have taken in this turn."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage

from lambda_function.core.parts import Photo
from lambda_function.core.turn import Turn
from lambda_function.models.guard import Handler
from lambda_function.models.messages import REQUEST, picture_block


class ShowPhotos(AgentMiddleware[Any, Turn, Any]):
    """Adds the photos that tools have taken to the user's message.

    Few providers take a picture in or after a tool's result.
    """

    def wrap_model_call(self, request: ModelRequest[Turn], handler: Handler) -> ModelResponse[Any]:
        photos = request.runtime.context.photos
        if all(each.is_described for each in photos):
            return handler(request)
        messages = [_with_photos(m, photos) if m.id == REQUEST else m for m in request.messages]
        return handler(request.override(messages=messages))


def _with_photos(message: AnyMessage, photos: list[Photo]) -> AnyMessage:
    own = message.content
    blocks = [{"type": "text", "text": own}] if isinstance(own, str) else [*own]
    for number, photo in enumerate(photos, 1):
        caption = f"\n(Photo {number}, which you then took with take_photo:)"
        blocks += [{"type": "text", "text": caption}, picture_block(photo.jpeg)]
    return message.model_copy(update={"content": blocks})
