"""Chat for programs: `POST /chat`, and the direct event `{session_id, prompt}`."""

import contextlib
from dataclasses import replace
from typing import Any

from lambda_function.channels.api.checks import check_writable, identifier
from lambda_function.channels.invocation import SAVING_SECONDS, Invocation
from lambda_function.coldstart.imports import without_collecting
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BadRequestError, BotError, TooLargeError
from lambda_function.core.gateway import Event, Request, Response, respond
from lambda_function.core.language import detect
from lambda_function.core.messages import MAX_PROMPT_CHARACTERS, Answer, Incoming
from lambda_function.core.phrases import say
from lambda_function.core.text import to_json

TURN_SECONDS = 25  # API Gateway gives up at 30.
MAX_PREMISES_CHARACTERS = 8_000


def chat(request: Request, invocation: Invocation) -> Response:
    fields = request.json_object()
    answer = _answer(fields, request.headers.get("idempotency-key"), invocation)
    return respond({"session_id": fields["session_id"], **answer.to_dict()})


def direct(event: Event, invocation: Invocation) -> Response:
    answer = _answer(event, event.get("idempotency_key"), invocation)
    return {"statusCode": 200, "body": answer.reply}


def _answer(fields: dict[str, Any], key: object, invocation: Invocation) -> Answer:
    message = _incoming(fields, key)
    with without_collecting():
        from lambda_function.conversation.turns import summarise, take_turn_once

    settings, deadline = invocation.settings, invocation.deadline(TURN_SECONDS)
    try:  # The turn keeps its own deadline. This one is for a call to AWS that stalls.
        last_moment = Deadline(deadline.ends_at + SAVING_SECONDS - 0.3)
        answer = last_moment.run(
            lambda: take_turn_once(message, settings, deadline, invocation.outlet)
        )
    except TimeoutError:
        raise BotError(say("timeout", detect(message.text)), code="timeout", status=504) from None
    if answer.summary_due:
        half = deadline.capped(deadline.seconds_left / 2)
        with contextlib.suppress(TimeoutError):
            half.run(lambda: summarise(message, settings, half))
    return answer


def _incoming(fields: dict[str, Any], key: object) -> Incoming:
    session_id = identifier(fields.get("session_id"), "session_id")
    check_writable(session_id)
    prompt, user_id = fields.get("prompt"), fields.get("user_id")
    if not isinstance(prompt, str) or not prompt.strip():
        raise BadRequestError("prompt must be a string that is not empty.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise TooLargeError(
            f"prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}."
        )
    author = "" if user_id is None else f"api:{identifier(user_id, 'user_id')}"
    premises = {} if fields.get("premises") is None else fields["premises"]
    if not isinstance(premises, dict):
        raise BadRequestError('premises must be an object such as {"age": "80"}.')
    if len(to_json(premises)) > MAX_PREMISES_CHARACTERS:
        raise TooLargeError(f"premises are longer than {MAX_PREMISES_CHARACTERS:,} characters.")
    message = Incoming(session_id=session_id, text=prompt, author=author, premises=premises)
    if key is None:
        return message
    return replace(message, id=identifier(key, "Idempotency-Key"), redeliverable=True)
