"""What a newcomer is told first."""

import re

from lambda_function.core.buttons import Button
from lambda_function.core.reply import Reply
from lambda_function.core.turn import Turn
from lambda_function.language.phrases import say

NAME = "Kubifuri"
NAMED = re.compile(
    r"""(?x)
      (?i:\bname\ is|\bnamed|\bcalled|\byou\ are|\byou're)\ ["“]?
      ([A-Z][\w-]*(?:\ [A-Z][\w-]*)?)(?!['’]s)\b
    | (?:名前は|あなたは|名字[是叫]|你是|[你名]叫)[^「。\n]{0,20}「([^」\n]{1,20})」
    | (?:名前は|名字[是叫]|[你名]叫做?)\s*([^\s、。，,.!！]{1,12}?)(?:です|だ|[、。，,.!！\s]|$)
    | (?:あなたは|你是)\s*([ァ-ヶー]{2,10}|[A-Z]\w+|[小阿]\w{1,2})(?:です|という|[、。，,])
    """
)
IDEAS = ("set_reminder", "get_weather", "remember", "get_date_time")  # By the tool that each needs.


def persona_name(persona: str) -> str:
    """Return nothing if it gives none, rather than a name that is not its own."""
    found = NAMED.search(persona)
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
