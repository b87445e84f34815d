"""What a newcomer is told first."""

import re

from lambda_function.core.buttons import Button
from lambda_function.core.reply import Reply
from lambda_function.core.turn import Turn
from lambda_function.language.phrases import say
from lambda_function.language.text_files import expand

NAME = "Kubifuri"
IDEAS = ("set_reminder", "get_weather", "remember", "get_date_time")  # By the tool that each needs.


def persona_name(persona: str) -> str:
    """Return nothing if it gives none, rather than a name that is not its own."""
    found = re.search(expand("<persona_name>", persona), persona)
    return found[found.lastindex or 0] if found else "" if persona else NAME


def greeting(turn: Turn, persona: str) -> Reply:
    """Return a hello in the persona's name, with three things that work for this person."""
    language, allowed = turn.person.language, turn.tools.allowed("model")
    name = persona_name(persona)
    ideas = [say(f"try_{tool}", language) for tool in IDEAS if tool in allowed][:3]
    hello = say("greeting" if name else "greeting_unnamed", language, name=name)
    text = "\n\n".join(["\n- ".join([hello, *ideas]), say("greeting_help", language)])
    buttons = [Button(idea, idea) for idea in ideas]
    return Reply(text, buttons=buttons)
