"""The routes that only the local stack has: the simulated robot, and the built-in Whisper."""

import contextlib
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from device.errors import DeviceError
from device.protocol import MAX_EVENT_CHARACTERS
from kubifuri.console.server import read_body
from kubifuri.robots.pi_folder import SIMULATED
from kubifuri.stack.head import ask_simulator, head_state
from kubifuri.voice.engines import Engines, senses_in
from lambda_function.app import App
from lambda_function.core import gateway
from lambda_function.core.clock import JOB_SECONDS
from lambda_function.core.errors import BadRequestError, BotError
from lambda_function.core.text import well_formed
from lambda_function.language.detection import detect
from lambda_function.robot.settings import RobotSettings
from lambda_function.storage.tokens import caller_of

Action = Callable[[Request], Awaitable[dict[str, Any]]]


async def check_token(request: Request, *, is_for_owners: bool = True) -> None:
    event = {"version": "2.0", "rawPath": "/", "headers": dict(request.headers)}
    event |= {"requestContext": {"stage": "$default", "http": {"method": request.method}}}
    caller = await run_in_threadpool(
        lambda: caller_of(gateway.Request.from_event(event), App().storage)
    )
    if is_for_owners and caller.role != "owner":
        raise BotError("This needs an owner's token.", code="forbidden", status=403)


class LocalRoutes:
    def __init__(self, data: Path, voice_config: str) -> None:
        self._data, self._engines = data, Engines(senses_in(voice_config))

    def all(self) -> list[Route]:
        return [
            _route("GET", "/local/state", self._state),
            _route("GET", "/local/sounds/{number:int}", self._sound),
            _route("POST", "/local/warm", self._warm),
            _route("POST", "/local/hear", self._hear),
            _route("POST", "/local/hush", lambda _: self._ask("hush")),
            _route("GET", "/local/room", lambda _: self._ask("panorama")),
            _route("POST", "/local/visitor", self._visitor),
            _route("POST", "/local/v1/audio/transcriptions", self._transcribe),
        ]

    async def _state(self, _: Request) -> dict[str, Any]:
        robots = await run_in_threadpool(lambda: App().settings.of(RobotSettings))
        head = head_state(self._data) if SIMULATED in robots.names else None
        state: dict[str, Any] = {"head": head, "spoken": [], "voice": None}
        state["is_alone"] = len(robots.names) == 1
        with contextlib.suppress(BotError):
            state |= await self._ask("state")
        return state

    async def _sound(self, request: Request) -> dict[str, Any]:
        return await self._ask("sound", b"%d" % request.path_params["number"])

    async def _visitor(self, request: Request) -> dict[str, Any]:
        return await self._ask("visitor", await read_body(request))

    async def _warm(self, request: Request) -> dict[str, Any]:
        with contextlib.suppress(Exception):  # The next message will meet the fault, and report it.
            await run_in_threadpool(_warm, request.query_params["session_id"])
        return {}

    async def _hear(self, request: Request) -> dict[str, Any]:
        body = await read_body(request)
        if not body.lstrip().startswith(b"{") and body:
            return await self._ask("hear", body)
        try:
            text = well_formed(json.loads(body)["text"].strip())
        except (ValueError, KeyError, AttributeError, RecursionError):
            text = ""
        if not 0 < len(text) <= MAX_EVENT_CHARACTERS:
            raise BadRequestError(
                f'Send a sound file, or {{"text": "…"}} of up to {MAX_EVENT_CHARACTERS} letters.'
            )
        return await self._ask(
            "read", json.dumps({"text": text, "language": detect(text)}).encode()
        )

    async def _transcribe(self, request: Request) -> dict[str, Any]:
        async with request.form() as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise BadRequestError("file is missing.")
            try:
                return {
                    "text": await run_in_threadpool(self._engines.transcribe, await file.read())
                }
            except DeviceError as error:
                print(f"A voice message was not transcribed: {error}")
                raise BadRequestError(str(error)) from None

    async def _ask(self, action: str, body: bytes = b"") -> dict[str, Any]:
        return await run_in_threadpool(ask_simulator, self._data, action, body)


def _route(method: str, path: str, action: Action) -> Route:
    async def handle(request: Request) -> Response:
        await check_token(request)
        return JSONResponse(await action(request))

    return Route(path, handle, methods=[method])


def _warm(session_id: str) -> None:
    """Prepare a guided model for the session's next message."""
    bot = App()
    bot.agent(bot.new_turn(bot.api_message(session_id, "Hi"), bot.deadline(JOB_SECONDS))).warm()
