"""Speech as text, from a server with OpenAI's transcription API."""

from pathlib import PurePosixPath

import httpx2

from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import MALFORMED, BotError
from lambda_function.core.message import Person
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import well_formed
from lambda_function.models import ModelSettings
from lambda_function.models.clients import model_connections
from lambda_function.models.prices import use_of
from lambda_function.models.profiles import main_endpoint, transcription_model
from lambda_function.storage.collection import Storage
from lambda_function.storage.usage import Budgets

USUAL_PRICE = 10  # Dollars for a million of these tokens, which is 0.6 cents a minute.
BYTES_PER_TOKEN = 800  # For the budget: at a phone's 64 kbit/s, ten tokens a second.


def transcribe(storage: Storage, person: Person, name: str, sound: bytes, until: Deadline) -> str:
    settings = storage.settings.of(ModelSettings)
    if not (model := transcription_model(settings)):
        raise BotError("Sound needs a TRANSCRIBE_MODEL.", code="voice_off", status=400)
    main = main_endpoint(settings)
    url = settings.transcribe_base_url or main.url
    key = settings.transcribe_api_key or main.key * (url == main.url)  # Never another server's.
    budget, tokens = Budgets(storage).tokens(person), 1 + len(sound) // BYTES_PER_TOKEN
    use = use_of(ModelCall(model, input_tokens=tokens), budget, settings, USUAL_PRICE)
    budget.reserve(use)
    suffix = PurePosixPath(name).suffix.lower()  # The server tells the format by it.

    def post() -> httpx2.Response:
        response: httpx2.Response = model_connections()[0].post(
            f"{url}/audio/transcriptions",
            data={"model": model},
            files={"file": (f"sound{suffix}", sound)},
            headers={"Authorization": f"Bearer {key or 'none'}"},
            timeout=until.seconds_left + 1,
        )
        return response.raise_for_status()

    try:
        text = well_formed(until.run(post).json()["text"].strip())
    except (httpx2.HTTPError, TimeoutError, *MALFORMED) as error:
        budget.correct(-use)
        message = "TRANSCRIBE_MODEL gave no text."
        raise BotError(message, code="voice_failed", status=502) from error
    return storage.settings.redact(text)
