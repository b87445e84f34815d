"""What a sentence, or the message that it answers, is doing: asserting, asking, telling a tale."""

import re

from lambda_function.language.questions import CLAUSE

ANSWER_CHARACTERS = 60  # A longer message is more than an answer to the bot's question.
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
    r"|(?:物語|お話|昔話|の話|小説|詩|日記|例文|作文)を?\w{0,6}(?:書いて|作って|聞かせて"
    r"|話して|して)"
    r"|[翻英和]訳|訳して|なりきって|添削|一人称|怪談|短歌|俳句|下書き|文面|を書いて|語にして"
    r"|^(?!.*提醒).*(?:[講說寫編讲说写编].{0,20}(?:故事|詩|小說|日記|笑話)|[寫写](?!下)"
    r"|翻譯|翻译|造句|假裝|扮演)"
)
# Or where they only may: then it is no excuse for an action that they ask for too.
ABOUT_WRITING = (
    r"\b(?:story|tale|poem|haiku|limerick|song|lyrics|monologue|dialogue"
    r"|tense|grammar|phrase|wording)\b"
    r"|物語|昔話|小説|場面|歌詞|ソング|セリフ|台詞|文言|例文|敬語|[詩诗]|故事|歌詞|獨白"
    r"|台詞|句子|情境"
)
ASKS_HOW = (
    r"^\W*(?:how|why|what|wh[eo]\w*)\b|方法|どうや[っる]|どうすれば|って何"
    r"|^(?!請?幫我).*(?:怎[麼么]|如何|為什麼)"
)
GO_ON = r"^\W*(?:go on|continue|more|and then|what happen\w+ next|続[きけ]|それから|繼續|然後)"
A_TALE = r"once upon a time|昔々|むかしむかし|從前"

# What follows tells a request by its grammar, so that no deed has to be named.
POLITE = (
    r"^\W*(?:(?:hey|hi|ok(?:ay)?|oh|so|and|then|also|now|just|please|kindly|go ahead and"
    r"|(?:can|could|would|will) (?:you|we)|are you able to"
    r"|i(?: need| want|['’]d like| would like) (?:you )?to|let(?: me|['’]s)|help me(?: to)?)\b\W*)*"
)
REQUEST = (
    r"\bplease\b|\b(?:can|could|would|will) you\b|\bare you able to\b"
    r"|\b(?:can|could|may) (?:we|i (?:get|have|hear))\b|\b(?:can|could"
    r"|possible)\b.*\b(?:me|for you)\b"
    r"|\b(?:i|we)(?: need| want|['’]d like| would like)\b"
    r"|\bneeds? (?:to be )?\w+ed\b"
    r"|(?<!どうし)(?<!なん)(?<!初め)(?<!まし)(?<!_っ)[てで](?:[ねよ]|くれ\w*"
    r"|もら[えい]\w*|いただけ\w*|[ほ欲]しい\w*|お[いき]\w*)?\W*$"
    r"|(?:ください|下さい|ちょうだい|なさい|といて|[おと]け|しろ|(?<!み)たい(?:です"
    r"|んだ\w*|んです\w*)?|(?<!_)を)\W*$|お願い|頼[むみ]"
    r"|(?:^\W*|[你以能再先快]|順便)[幫帮替給给]我|[請请](?![問问])|麻煩|^\W*把|我(?:想|要"
    r"|需要)|(?:可以|能)(?:不可以|不能|.+[嗎吗])"
)
# An order with no such mark, in English or Chinese: it starts with none of the small words that
# start a statement or a greeting, and has none of the words that make one.
NO_ORDER = (
    r"^\W*(?:\w+\W*$(?<=[ -~])|\d|\w+['’]s\b|\w+ (?:of|vs|versus|\w{3,}ed me)\b"
    r"|(?:\w+ ){1,2}(?:is|are|was|were|has|had|will|says|said)\b"
    r"|(?:i|you|he|she|it|we|they|my|your|his|her|its|our|their|this|that|these|those|there|here"
    r"|the|an?|any\w*|some\w*|every\w*|all|not?|none|nobody|never|yes|yeah|is|are|am|was|were|do"
    r"|does|did|\w+n['’]t|has|have|can|could|may|should|shall|will|would|wh\w+|how|if|but|because"
    r"|since|as|in|on|at|for|of|to|with|about|after|before|hello|hi|good|best|nice|great|happy"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|more|other|another|both|each|many|most"
    r"|thanks?|sorry|see you|today|tomorrow|yesterday|last|\w{3,}(?:ing|(?<!e)ed))\b)"
    r"|[ぁ-ゖ]\W*$|の|^\W*[我你您他她它這那]|^.{0,4}[是很真不沒好]|[早午晚]安|謝|[誰哪幾]|什麼|多少"
    r"|[好了的嗎吗呢啊耶]\W*$|[?？]"
)
# A request that words alone can meet: by what it is about, or by its verb.
ABOUT_TEXT = (
    r"\b(?:paragraphs?|sentences?|words?|wording|grammar|typos?|spelling|tense|essay|poem|haiku"
    r"|lyrics|summary|ideas?|advice|tips|recipe|script|function|regex|bug|(?:this"
    r"|my) (?:text|code))\b"
    r"|\bwhat\b.* says?\b|文章|この文|段落|例文|文言|歌詞|ソング|誤字|コード|アイデア"
    r"|句子|這[段句篇]|錯字|程式|點子"
)
FOR_WORDS = (
    POLITE + r"(?:translate|summari[sz]e|sum \w* ?up|rewrite|rephrase|paraphrase|reword|proofread"
    r"|edit|correct|shorten|simplify|expand|improve|polish|format|explain|describe|define|list|name"
    r"|sort|rank|compare|calculate|compute|count|convert|solve|work out|multiply|divide|add up"
    r"|suggest|recommend|brainstorm|generate|outline|plan|think|come up|imagine|pretend|guess"
    r"|choose|decide|answer|spell|say|repeat|read|review|analy[sz]e|extract|teach|know|learn"
    r"|understand|talk|chat|help(?: me)?(?: with|\W*$)|ask you|continue|go on|draft"
    r"|compose|(?:tell|show|give) (?:me|us)"
    r"|write(?! (?:\w+ )?(?:down|to)\b| an? \w+ to \w+ saying)|call me (?!an?\b|back)"
    r"|speak|reply in|respond in|be|keep your|stop (?:call|say|ask|talk)ing"
    r"|make (?:it|this|that) (?:more|less|sound|\w+er)|(?:make|create|prepare|design) (?:me )?an? "
    r"(?:[\w-]+ ){0,3}(?:plan|list|table|itinerary|menu|routine|quiz|template|letter|speech))\b"
    r"|\bfrom now on\b|教えて|知りたい|訳|要約|まとめて|説明|考えて|計算|添削|校正|書いて"
    r"|書き[直換]|言い換え"
    r"|並べ|挙げて|比[べ較]|提案|おすすめ|(?<![電通世])話[しそ]|聞[いか]|答えて|選んで"
    r"|読んで|[短長]くして|語[にで]"
    r"|_を直して|(?:リスト|表|計画|プラン|献立|クイズ)を(?:作|立て)|と呼んで|静かにして"
    r"|これから[はも]|今後"
    r"|[翻譯译]|摘要|總結|整理|解釋|說明|介紹|[計估]算|算一?[下算]|改寫|潤飾|校對|列出"
    r"|列[一個]|排序|比較|建議|推薦"
    r"|告訴我|教我|知道|聊|規劃|設計|以後|^\W*(?:請|幫我)*[想講說寫]|故事|笑話|獨白|" + ABOUT_TEXT
)
# "Sum it up and send it to Bob" asks for a deed too.
AND_THEN = (
    r"\b(?:and|then) (?=\w+ (?:it|that|them|him|her|me|my|the|an?)\b)"
    r"|(?<=して|いて|めて)、?(?=\w*[にをへ])|然後|並且?|，再"
)
# A reply that says what the bot cannot do, and may go on to say how the person can.
REFUSAL = (
    r"\b(?:can['’]?t|cannot|unable|not able|couldn['’]t|(?:don['’]t|do not) have)\b"
    r"|でき(?:ません|ない)|[えけせべめれ]ません|無法|不能|沒辦法"
)
# A reply that asks for something, other than whether there is anything else.
ASKS_BACK = (
    r"(?s)^(?!.*(?:\belse\b|(?:他|ほか)に|其他|別的))"
    r".*(?:[?？]|\b(?:tell me|provide|let me know)\b|教えて|告訴我)"
)
OFFER = r"\b(?:(?:shall|should) i|(?:want|like) me to) |要不要我|需?要我|(?=[^。！？]*ましょうか)"
YES = (
    r"^\W*(?:(?:yes|yeah|yep|sure|ok(?:ay)?|go ahead|do it)\b"
    r"|はい|うん|ええ|(?:好的?|對|是的|要|可以)啊?\b)"
)
SHOWS_TEXT = r"(?<!\d)[:：]\s*\S|```|\n\s*(?:[-*>]|\d\.)"
# "Add this to my list: eggs" gives a text, but not to work on.
DESTINATION = r"\b(?:to|on|from) (?:my|our|the)\b|に(?:追加|入れ|送)|[加放傳寄][到入進給]"


def sentences(reply: str) -> list[re.Match[str]]:
    """Split a reply, with its code and quotations blanked out."""
    unquoted = re.sub(QUOTED, lambda match: "_" * len(match[0]), reply)
    return [each for each in re.finditer(SENTENCE, unquoted) if each[0].strip()]


def unwrapped(reply: str) -> str:
    """Return a reply that is all one quotation with spaces for the marks: it quotes nobody."""
    return f" {reply[1:-1]} " if re.fullmatch(r'["“「][^"“”「」]+["”」]', reply) else reply


def without_material(message: str) -> str:
    """Return what a message asks, without its quotations or the text that it gives to work on."""
    text = re.sub(QUOTED, "_", message)
    start = re.split(r"(?<!\d)[:：]|\n", text)[0]
    return start if has(FOR_WORDS, start) else text


def asks_for_a_deed(message: str) -> bool:
    """Return whether the message is a request that words alone cannot meet."""
    text = without_material(message).strip()
    clauses = [each.strip() for each in re.split(CLAUSE, text)]
    if "```" in message or any(has(FOR_WORDS, each) for each in clauses):
        further = re.split(AND_THEN, text, flags=re.IGNORECASE)[1:]
        return any(_is_request(each) and not has(FOR_WORDS, each) for each in further)
    if has(QUESTION, text):  # "Tea or coffee, which is better?" orders nothing.
        return any(has(REQUEST, each) and not has(ASKS_HOW, each) for each in clauses)
    return any(map(_is_request, clauses))


def offers_a_deed(reply: str) -> bool:
    _, *offered = re.split(OFFER, reply, maxsplit=1, flags=re.IGNORECASE)
    return any(not has(FOR_WORDS, each) for each in offered)


def _is_request(clause: str) -> bool:
    if has(ASKS_HOW, clause):
        return False
    order = re.sub(POLITE, "", clause, flags=re.IGNORECASE)
    return has(REQUEST, clause) or (has(r"[^\W_]", order) and not has(NO_ORDER, order))


def is_asserted(matches: list[re.Match[str]]) -> bool:
    """Return whether its sentence states any of the matches as a fact about the speaker."""
    return any(
        not has(NOT_ASSERTED, each.string[: each.start()])
        and not has(QUESTION, re.split(NEXT_CLAUSE, each.string[each.end() - 1 :])[0])
        for each in matches
    )


def has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))
