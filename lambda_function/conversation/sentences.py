"""What a sentence, or the message that it answers, is doing: asserting, asking, telling a tale."""

import re

SENTENCE = r"(?:[^.!?。！？\n]|\.(?=\w))+[.!?。！？]*"
# Code and quotations, closed or still being written.
QUOTED = (
    r"(?sm)```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*|\"[^\"\n]*\""
    r"|“[^”\n]{0,2000}”|「[^」]{0,2000}」|『[^』]{0,2000}』"
)
QUESTION = r"(?:[?？]|[嗎吗]\W*|(?:ます|ました|です)か\W*)$"
NEXT_CLAUSE = "[,;—–、，]"
# Before a match, these show that it is supposed, denied, or said of someone else.
NOT_ASSERTED = (
    r"\b(?:if|unless|when|once|whether|until|suppose|imagine|wish|pretend|say|said|says|think"
    r"|thought|not|never|cannot|\w+n['’]t)\b[^,;:—–]*$"
    r"|\b(?:have|had|did|shall|should|can|could|may) $"
    r"|もし|(?:彼|彼女|さん|くん|ちゃん|たち|あなた|[人者犬猫])[はが]、?[^、]*$"
    r"|(?:如果|假如|要是|[沒没未不]|無法|[他她牠])[^，,]*$|[你您]$"
)
EARLIER = (
    r"\b(?:ago|earlier|before|previously|already|yesterday|last (?:time|night|week)|this morning)\b"
    r"|さっき|先ほど|先程|以前|前回|前に|昨日|今朝|すでに|既に|剛才|刚才|之前|先前|稍早|上次|昨天"
)
# The user's words, where they ask about what has been done, or thank for it, and ask for nothing.
LOOKS_BACK = (
    r"\b(?:did|have|had|were|are) you\b|\b(?:was|is|has) (?:my|the|it|that)\b.*\?"
    r"|\bwhat (?:time|happened)"
    r"|^\W*(?:\w+\W+)?(?:thanks?|thx|cheers)\b(?:\W+\w+){0,3}\W*$"
    r"|(?:た|て(?:い)?(?:る|ます))(?:の|ん)?(?:です)?(?:か|っけ|よね|[?？])|ありがと\w{0,8}\W*$"
    r"|了[嗎吗沒没]|有沒有|剛[才剛].*[?？麼]|^\W*(?:謝謝|感謝|多謝)\w{0,2}\W*$"
)
# The user's words, where they ask for text whose "I" is not the bot.
FICTION = (
    r"^\W*(?:(?:please|now|(?:can|could|would|will) you)\W+)*(?:"
    r"(?:tell|give|make up|continue)\b[^.]{0,40}?"
    r"\b(?:story|tale|poem|song|joke|essay|diary|sentences?|dialogue|scene|letter|e-?mail|haiku)\b"
    r"|(?:write(?! (?:\w+ )?down)|compose|draft)\b"
    r"|(?:translate|pretend|imagine|role-?play|let['’]s (?:play|pretend)|say|repeat|rewrite"
    r"|rephrase|proofread|how do (?:you|i) say)\b)"
    r"|(?:物語|お話|昔話|の話|小説|詩|日記|例文|作文)を?\w{0,6}(?:書いて|作って|聞かせて|話して|して)"
    r"|[翻英和]訳|訳して|なりきって|添削|一人称|怪談|短歌|俳句|下書き|文面|を書いて|語にして"
    r"|^(?!.*提醒).*(?:[講說寫編讲说写编].{0,20}(?:故事|詩|小說|日記|笑話)|[寫写](?!下)|翻譯|翻译|造句|假裝|扮演)"
)
# Or where they only may: then it is no excuse for an action that they ask for too.
ABOUT_WRITING = (
    r"\b(?:story|tale|poem|haiku|limerick|song|lyrics|monologue|dialogue"
    r"|tense|grammar|phrase|wording)\b"
    r"|物語|昔話|小説|場面|歌詞|ソング|セリフ|台詞|文言|例文|敬語|[詩诗]|故事|歌詞|獨白|台詞|句子|情境"
)
ASKS_HOW = (
    r"^\W*(?:how|why|what|wh[eo]\w*)\b|方法|どうやって|どうすれば|って何"
    r"|^(?!請?幫我).*(?:怎[麼么]|如何|為什麼)"
)
GO_ON = r"^\W*(?:go on|continue|more|and then|what happen\w+ next|続[きけ]|それから|繼續|然後)"
A_TALE = r"once upon a time|昔々|むかしむかし|從前"


def sentences(reply: str) -> list[re.Match[str]]:
    """Split a reply, with its code and quotations blanked out."""
    unquoted = re.sub(QUOTED, lambda match: "_" * len(match[0]), reply)
    return [each for each in re.finditer(SENTENCE, unquoted) if each[0].strip()]


def is_asserted(matches: list[re.Match[str]]) -> bool:
    """Return whether its sentence states any of the matches as a fact about the speaker."""
    return any(
        not has(NOT_ASSERTED, each.string[: each.start()])
        and not has(QUESTION, re.split(NEXT_CLAUSE, each.string[each.end() - 1 :])[0])
        for each in matches
    )


def has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))
