"""Speech as text, from a server with OpenAI's transcription API."""

from pathlib import PurePosixPath

import openai

from lambda_function.core.clock import Deadline
from lambda_function.core.errors import MALFORMED, BotError
from lambda_function.core.message import Person
from lambda_function.core.reply import ModelCall
from lambda_function.core.text import well_formed
from lambda_function.models import ModelSettings
from lambda_function.models.clients import sdk_client
from lambda_function.models.prices import use_of
from lambda_function.models.profiles import further_endpoint
from lambda_function.storage.collection import Storage
from lambda_function.storage.usage import Budgets

USUAL_PRICE = 10  # Dollars for a million of these tokens, which is 0.6 cents a minute.
BYTES_PER_TOKEN = 800  # For the budget: at a phone's 64 kbit/s, ten tokens a second.


def transcribe(storage: Storage, person: Person, name: str, sound: bytes, until: Deadline) -> str:
    """Return the words in a sound file, and charge them to the person's budget."""
    settings = storage.settings.of(ModelSettings)
    if not (endpoint := further_endpoint(settings, "transcribe")):
        raise BotError("Sound needs a TRANSCRIBE_MODEL.", code="voice_off", status=400)
    client, model = sdk_client(endpoint, until), endpoint.model
    budget, tokens = Budgets(storage).tokens(person), 1 + len(sound) // BYTES_PER_TOKEN
    use = use_of(ModelCall(model, input_tokens=tokens), budget, settings, USUAL_PRICE)
    budget.reserve(use)
    suffix = PurePosixPath(name).suffix.lower()  # The server tells the format by it.
    suffix = ".m4a" if sound[4:8] == b"ftyp" else suffix  # Slack serves a `.webm` clip as MP4.
    api = client.audio.transcriptions.with_raw_response
    try:
        response = until.run(lambda: api.create(model=model, file=(f"sound{suffix}", sound)))
        text = well_formed(response.http_response.json()["text"].strip())
    except (openai.OpenAIError, TimeoutError, *MALFORMED) as error:
        budget.correct(-use)
        message = "TRANSCRIBE_MODEL gave no text."
        raise BotError(message, code="voice_failed", status=502) from error
    return storage.settings.redact(text)
