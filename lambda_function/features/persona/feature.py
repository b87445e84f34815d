"""`/persona`: an owner chooses who the bot is in a chat, and its model and tools there."""

import re
from dataclasses import replace

from lambda_function.core import parsers
from lambda_function.core.component import settings_of
from lambda_function.core.feature import Feature, command, plain
from lambda_function.core.text import as_code, fenced
from lambda_function.core.turn import Turn
from lambda_function.models import ModelSettings
from lambda_function.storage.people import CHOICES, Choices

MAX_CHARACTERS = 4_000
RESET = ("reset", "default")
EMBEDDED = "embedded"  # Its server has one model, whatever name it is asked for.


class _RefusedError(Exception):
    """The text is for the owner."""


class Personas(Feature):
    _usual = settings_of(ModelSettings)

    @command("persona", owners_only=True, takes_text=True)
    def _persona(self, turn: Turn, text: str) -> str:
        stored = CHOICES.of(self.storage, turn.chat.room)
        choices = stored.get() or Choices()
        if text:
            try:
                choices = self._changed(turn, choices, text)
            except _RefusedError as refusal:
                return str(refusal)
            writes = [stored.delete()] if choices == Choices() else stored.put("", choices)
            self.storage.write(turn.message, writes)
        return self._shown(turn, choices) + ("" if text else f"\n\n{turn.say('persona_how')}")

    def _changed(self, turn: Turn, choices: Choices, text: str) -> Choices:
        first, *rest = text.split()
        if plain(text) in RESET:
            return Choices()
        if plain(first) == "model" and len(rest) <= 1:
            return replace(choices, model=self._model(turn, "".join(rest)))
        if plain(first) == "tools":
            return replace(choices, tools=self._tools(turn, " ".join(rest)))
        if len(text) > MAX_CHARACTERS:
            raise _RefusedError(turn.say("persona_too_long", limit=MAX_CHARACTERS))
        return replace(choices, persona=text)

    def _model(self, turn: Turn, name: str) -> str:
        if plain(name) in RESET:
            return ""
        if self._usual.model == EMBEDDED:
            raise _RefusedError(turn.say("persona_one_model"))
        if not re.fullmatch(r"[\w.:/@+-]{1,200}", name := name.strip("`"), re.ASCII):
            raise _RefusedError(turn.say("persona_how"))
        return name

    def _tools(self, turn: Turn, text: str) -> list[str] | None:
        if plain(text) in ("all", *RESET):
            return None
        if plain(text) == "none":
            return []
        off = self.storage.settings.disabled_tools
        tools = [each for each in turn.tools.all().values() if each.enabled and each.is_choosable]
        known = {each.name.lower(): each.name for each in tools if each.name not in off}
        names = parsers.tool_names(plain(text))
        if not names or {*names} - known.keys():
            raise _RefusedError(turn.say("persona_tools", tools=_listed([*known.values()])))
        return [known[name] for name in dict.fromkeys(names)]

    def _shown(self, turn: Turn, choices: Choices) -> str:
        usual, none = (turn.say(f"persona_{each}") for each in ("usual", "no_tools"))
        return turn.say(
            "persona_shown",
            persona=f"\n{fenced(choices.persona)}" if choices.persona else usual,
            model=as_code(choices.model or self._usual.model),
            tools=usual if choices.tools is None else _listed(choices.tools) or none,
        )


def _listed(names: list[str]) -> str:
    return ", ".join(map(as_code, names))
