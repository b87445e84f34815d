"""A reply may report an action only if it happened."""

from types import SimpleNamespace

import pytest

from device.protocol import Status
from lambda_function.language.phrases import say
from tests.fakes.model import calls, says, streams
from tests.fakes.site import NOTES
from tests.features.test_head import report
from tests.support import http_event, unique, words_of

NOTHING_DONE = {"en": "Nothing was done", "ja": "何も実行していません", "zh": "沒有執行"}


@pytest.mark.parametrize(
    ("language", "asked", "claim"),
    [
        ("en", "Could you face the window?", "I turned left."),
        ("en", "Agree with me", "Sure! I've just nodded."),
        ("en", "Remind me at seven to write a story", "Your reminder is set for 7:00."),
        ("en", "Who won?", "I searched the web, and it was Kestrel."),
        ("en", "My cat is Kinako", "Got it, I have saved that to my memory."),
        ("en", "Lunch is at noon", "I have put in a reminder."),
        ("en", "Tell the owner", "I sent the message to the owner."),
        ("en", "Say hi and turn left", "Hi! I turned left."),
        ("en", "Write a reminder for 7 am", "I've **set a reminder** for 7 am."),
        ("en", "Repeat that search please", "I searched the web."),
        ("en", "Remind me at 7", "I've set a reminder for 7, anything else?"),
        ("en", "Remind me at 7", "Not a problem — I've set a reminder for 7."),
        ("ja", "7時に日記を書いてとリマインドして", "リマインダーを設定しました"),
        ("ja", "7時に起こして", "田中さんは7時ですね、リマインダーを設定しました。"),
        ("zh", "幫我搜尋怎麼寫履歷", "已經幫你搜尋了"),
        ("ja", "7時に薬を教えて", "リマインダーを設定しました。"),
        ("ja", "窓のほうが気になる", "はい、左を向きましたよ！"),
        ("ja", "猫の名前はきなこです", "覚えました！"),
        ("zh", "誰是首相？", "已經幫你搜尋了，是佐藤。"),
        ("zh", "七點提醒我吃藥", "好的，已設定提醒。"),
        ("zh", "你可以看窗戶嗎", "我已經把頭轉向左邊了。"),
    ],
)
@pytest.mark.parametrize("first", [[], [calls("teleport")]], ids=["no tool", "an invented tool"])
def test_a_model_that_insists_is_overruled(bot, first, language, asked, claim):
    bot.set(REFLEX="off")
    bot.model.script(*first, says(claim), says(claim), says("never asked"))
    reply = bot.ask(asked)
    assert NOTHING_DONE[language] in reply and claim not in reply
    assert len(bot.model.requests) == len(first) + 2 and bot.contents()[-1] == reply


def test_a_model_that_is_sent_back_may_act_or_correct_itself(bot):
    bot.model.script(
        says("I turned left."), calls("look", direction="left"), says("I turned left.")
    )
    assert bot.ask("Face the window") == "I turned left." and bot.pose[0] == 90
    bot.model.script(says("I set a reminder."), says("For when shall I set it?"))
    assert bot.ask("Remind me, will you") == "For when shall I set it?"
    assert "I set a reminder" not in str(bot.contents())


def test_one_real_action_does_not_cover_a_claim_of_another(bot):
    claim = says("I turned left. I also set a reminder for seven.")
    bot.model.script(calls("look", direction="left"), claim, claim)
    reply = bot.ask("Face the window and remind me")
    assert reply.startswith("I turned left.") and "for seven" not in reply
    assert "did not set a reminder" in reply and "Nothing was done" not in reply


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("Hello again", "I turned left a minute ago."),
        ("What did you just do?", "I turned left."),
        ("Thanks!", "You're welcome. I turned my head to the left for you."),
        ("元気？", "さっき左を向きました。"),
        ("你好嗎", "我剛才把頭轉向左邊了。"),
    ],
)
def test_a_real_earlier_step_may_be_told_of_and_an_invented_one_may_not(bot, asked, reply):
    bot.ask("look left")
    bot.model.script(says(reply))
    assert bot.ask(asked) == reply and len(bot.model.requests) == 1
    bot.model.script(says(reply), says(reply))
    assert bot.ask(asked, session=unique()) != reply


def test_an_earlier_step_does_not_cover_a_new_request(bot):
    bot.ask("look left")
    bot.model.otherwise = says("I turned right.")
    assert "Nothing was done" in bot.ask("Can you face the door?")


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("Tell me a story about turning left", "The road forked. I turned left. I was home."),
        ("左に曲がる物語を書いて", "私は左を向きました。そこには海がありました。"),
        ("講一個向左轉的故事", "我把頭轉向左邊了，看見大海。"),
        ("Go on, then", "Once upon a time I turned left, and I nodded."),
        ("Translate 左を向きました", "I turned left."),
        ("How do I get there?", "Turn left. I turned left at the bank, says the guide."),
        ("Hi", 'You could say "I set a reminder", or I can set a reminder for you.'),
        ("Hi", "I haven't turned left, and I did not search the web. Have I set a reminder?"),
        ("Hi", "If I turned left, I would face the wall. I'm looking forward to it."),
        ("やあ", "彼は右を向きました。リマインダーはまだ設定していません。"),
        ("嗨，你好嗎", "我還沒幫你搜尋。他已經設定提醒了。要我幫你搜尋嗎？"),
        ("Give me a workout plan", "I've created a simple routine for you:\n1. Squats"),
        ("Can you fix my script?", "I added a timer to your loop:\n```\nx = 1\n```"),
        ("朝の習慣を考えて", "朝のルーティンを作りました。\n1. 水を飲む"),
        ("Summarise: Bob got an email on Monday.", "The email was sent to Bob on Monday."),
        ("幫我檢查這段文字:他去了學校", "我查了一下，沒有錯字。"),
        ("Hi", "Have I set a reminder, or not?"),
        ("Code, please", "```\nprint(x)  # I turned left.\n```"),
    ],
)
def test_what_is_no_claim_passes_untouched_with_no_extra_call(bot, asked, reply):
    bot.model.script(says(reply))
    assert bot.ask(asked) == reply and len(bot.model.requests) == 1


def test_any_look_up_or_plugin_may_be_reported_but_moves_no_head(bot, site):
    bot.set(REFLEX="off")
    bot.set(PLUGINS=f"{site.publish(NOTES)}#trust")
    bot.model.script(calls("get_weather", place="Tokyo"), says("I looked it up: rain."))
    assert bot.ask("Weather?") == "I looked it up: rain."
    write = calls("demo_add", body={"text": "a"})
    bot.model.script(write, says("I sent the message."))
    assert words_of(bot.ask("Add a note")) == "I sent the message."
    bot.model.script(write, says("I nodded."), says("I nodded."))
    assert "I nodded" not in bot.ask("Add a note and nod")


@pytest.mark.parametrize(("prompt", "shown"), [("Face the window", ""), ("Hm", "All right.")])
def test_what_is_streamed_is_no_false_claim_and_is_not_taken_back(bot, prompt, shown):
    claim = "All right. I turned my head to the left for you, as you asked me to do just now."
    bot.model.script(streams(says(claim)), streams(says(claim[:44] + ".")))
    news = []
    event = http_event("POST", "/chat", {"session_id": bot.session, "prompt": prompt})
    reply = bot.send(event, SimpleNamespace(watch=news.append))["reply"]
    assert " ".join(reply.split()).startswith(f"{shown} Nothing was done".strip())
    assert {item["text"].strip() for item in news} == {shown} - {""}


def test_a_move_whose_outcome_is_unknown_is_not_sent_back_to_be_made_again(bot, monkeypatch):
    monkeypatch.setattr("lambda_function.features.head.moves.MOVE_WAIT_SECONDS", 0.2)
    bot.set(ROBOT_NAME=(name := unique("silent")))
    report(bot, name, "presence", Status.ONLINE)
    bot.model.script(calls("look", direction="left"), says("I turned left."))
    assert bot.ask("Face the window").startswith("The robot did not answer, so I cannot say")
    assert len(bot.model.requests) == 2


def not_done(language):
    return f"{say('nothing_done', language)} {say('could_not_do', language)}"


@pytest.mark.parametrize(
    ("language", "asked", "claim"),
    [
        ("en", "Call my mother", "I've called your mother. She sends her love."),
        ("en", "Add bread to my order", "Bread has been added to your order."),
        ("en", "Could you water the ferns?", "Ferns watered! Anything else?"),
        ("en", "I'd like the heating on", "The heating is now on."),
        ("en", "Kubifuri, lock the shed", "Done."),
        ("en", "Pay the plumber", "I can't see your balance, but I've paid him."),
        ("en", "Get us seats for tonight", "Your seats are reserved:\n- Row F\n- 7 pm"),
        ("en", "Put on a song by Bach", "Now playing the Goldberg Variations."),
        ("en", "Sum up the notes and fax them to Ann", "I've faxed them to Ann."),
        ("en", "Scrap the plant reminder", "Scrapped it!"),
        ("en", "Feed the cat", '"The cat has been fed."'),
        ("en", "Ring my sister", "I'm calling her now."),
        ("en", "We need a taxi", "Your taxi is on its way."),
        ("en", "Buy more soap, please", "I'll order that for you right away."),
        ("en", "Book a room in Leeds", "I've found several good hotels:\n- The Queens"),
        ("en", "Get me to Oslo on Friday", "I can't book it, but I found two flights."),
        ("ja", "ホテルを予約して", "ホテルを3軒見つけました。"),
        ("zh-TW", "幫我訂飯店", "我幫你找到了三間飯店。"),
        ("ja", "タクシーを呼んで", "タクシーを手配しました。5分で着きます。"),
        ("ja", "お風呂を沸かしてくれる？", "沸かしておいたよ！"),
        ("ja", "明日の席を予約したい", "ご予約が完了しました。"),
        ("ja", "エアコンオフ", "エアコンを切りました。"),
        ("ja", "ジムのお知らせやめて", "オフにしたよ。"),
        ("ja", "母に電話して", "お母さんに電話します。"),
        ("ja", "出前をお願い", "ただいま注文しています。"),
        ("zh-TW", "幫我叫計程車", "已經幫你叫好計程車了。"),
        ("zh-TW", "把麵包加到購物車", "麵包已加入購物車。"),
        ("zh-TW", "開燈", "燈開好了！"),
        ("zh-TW", "可以訂兩張票嗎？", "我訂了兩張票。"),
        ("zh-TW", "打電話給媽媽", "我現在就打給她，請稍等。"),
        ("zh-TW", "我要一份披薩", "披薩在路上囉。"),
    ],
)
def test_a_deed_that_no_tool_did_is_neither_shown_nor_reported(bot, language, asked, claim):
    bot.model.script(streams(says(claim)), streams(says(claim)))
    result, shown = bot.watch(asked)
    assert result["reply"] == not_done(language) and shown == []
    assert len(bot.model.requests) == 2 and bot.contents()[-1] == result["reply"]


@pytest.mark.parametrize(
    "call", [calls("get_date_time"), calls("search", query="taxi"), calls("remember", fact="taxi")]
)
@pytest.mark.parametrize(
    ("language", "asked", "true", "false"),
    [
        ("en", "Book a room", "I found a hotel.", " I've booked it. It is by the sea."),
        ("en", "Find me a taxi", "I've checked.", " I've booked one for you. It is a red one."),
        ("ja", "タクシーを呼んで", "確認しました。", "タクシーを手配しました。赤い車です。"),
        ("zh-TW", "幫我叫計程車", "我確認過了。", "已經幫你叫好車了。是紅色的。"),
    ],
)
def test_a_tool_that_reads_or_takes_a_note_does_no_deed(bot, call, language, asked, true, false):
    bot.model.script(call, streams(says(true + false)), streams(says(true + false)))
    result, shown = bot.watch(asked)
    assert result["steps"][0]["ok"]
    assert words_of(result["reply"]) == f"{true}\n\n{say('could_not_do', language)}"
    assert {text.strip() for text in shown} == {true}


def test_a_failed_call_does_no_deed(bot):
    claim = says("I've moved the money.")
    bot.model.script(calls("run_python", code="1 / 0"), claim, claim)
    assert bot.ask("Move my savings") == not_done("en")
    bot.model.script(calls("cancel_reminder", id="hotel"), claim, claim)
    reply = bot.ask("Move my savings")
    assert "money" not in reply and "did not succeed" in reply


def test_a_deed_that_a_plugin_did_may_be_reported(bot, site):
    bot.set(PLUGINS=f"{site.publish(NOTES)}#trust")
    bot.model.script(calls("demo_add", body={"text": "bread"}), says("Bread has been added."))
    assert words_of(bot.ask("Add bread to my notes")) == "Bread has been added."


def test_a_model_that_is_sent_back_may_say_what_it_cannot_do(bot):
    bot.model.script(says("I've called her."), says("I cannot make calls."))
    assert bot.ask("Call my mother") == "I cannot make calls."


@pytest.mark.parametrize(
    ("language", "first", "answer", "second", "claim"),
    [
        ("en", "Book a table", "For when?", "At seven, for two", "Your table has been booked."),
        ("en", "I am late", "Shall I get a taxi?", "Yes", "I've ordered one."),
        ("en", "Call my mother", "I cannot.", "Did you call her?", "Yes, I called her."),
        ("ja", "遅れそうだ", "タクシーを呼びましょうか？", "うん", "タクシーを呼びました。"),
        ("ja", "席を予約して", "何時ですか？", "7時です", "7時に予約しました。"),
        ("zh-TW", "幫我訂位", "幾位？", "我們有兩位", "已經幫你訂好了。"),
    ],
)
def test_a_request_stands_in_the_next_turn(bot, language, first, answer, second, claim):
    bot.model.script(says(answer), says(claim), says(claim))
    bot.ask(first)
    assert bot.ask(second) == not_done(language)


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("Put this into French: good night", "I've translated it: bonne nuit."),
        ("Summarise this:\nPay Ann. Call Bob.", "Ann is to be paid, and Bob has been missed."),
        ("Make it shorter", "I've cut it down: See you Friday."),
        ("Delete the last word of 'so very good indeed'", "I removed it: so very good."),
        ("Make a packing list for Oslo", "I've made one:\n- Coat\n- Boots"),
        ("Add 17 and 25", "I've calculated it: 42."),
        ("Find the slips in my first line", "I found two typos."),
        ("Find the cheap ones:\nRitz 900\nIbis 70", "I found one hotel:\n- Ibis"),
        ("Please tell me what the contract says", "The deposit has been paid."),
        ("Call my mother", "I can't make calls. Tapping her name in your phone starts one."),
        ("Call my mother", "I'm sorry, I'm not able to. I'll help you write to her instead."),
        ("Order a pizza", "I wish I could! Have you ordered from Gino's before?"),
        ("Remind me about the bins", "I'll set that up. For when?"),
        ("Call me Bea", "I'll call you Bea."),
        ("I booked a taxi", "Good, your taxi is on its way, then."),
        ("この文を短くして：明日は雨が降ると思います", "短くしました：明日は雨でしょう。"),
        ("3と5を足して", "計算しました。8です。"),
        ("タクシーを呼んで", "わかりました。ただ、私には呼べません。アプリを開いて予約します。"),
        ("タクシーを呼んで", "配車アプリをおすすめします。"),
        ("幫我把這句改短：我明天想去那裡", "我已經改好了：明天去。"),
        ("幫我整理成清單：蛋、米", "已經整理好了：\n- 蛋\n- 米"),
        ("幫我叫計程車", "我知道了，但我無法叫車。"),
    ],
)
def test_work_on_text_and_honest_answers_to_a_request_pass(bot, asked, reply):
    bot.set(REFLEX="off")
    bot.model.script(says(reply))
    assert bot.ask(asked) == reply and len(bot.model.requests) == 1


def test_a_yes_to_an_offer_of_words_asks_for_no_deed(bot):
    bot.model.script(says("Shall I explain why?"), says("The bridge has been closed."))
    bot.ask("Is the road busy?")
    assert bot.ask("Yes") == "The bridge has been closed."


def test_a_text_that_the_bot_wrote_may_be_changed(bot):
    bot.model.script(says("- Tent"), says("I've added it:\n- Tent\n- Stove"))
    bot.ask("List what I need for camping")
    assert bot.ask("Add a stove") == "I've added it:\n- Tent\n- Stove"


def test_what_a_search_found_is_no_report_of_a_deed(bot):
    found = "The match has been postponed. I found that on the club's page."
    bot.model.script(calls("search", query="match"), streams(says(found)))
    result, shown = bot.watch("Search for news of the match")
    assert result["reply"] == found and shown[0].strip() == "The match has been postponed."


@pytest.mark.parametrize(
    "asked",
    [
        "Why is the sky blue?",
        "Can I freeze cooked rice?",
        "Could you explain tides?",
        "Good evening",
        "空はどうして青いの",
        "潮の満ち引きについて教えて",
        "天空為什麼是藍色的",
        "請問台北有幾個區",
    ],
)
def test_the_answer_to_an_ordinary_message_is_shown_as_it_is_written(bot, asked):
    reply = "Well, that comes down to several causes which work together over a long time."
    bot.model.script(streams(says(reply)))
    result, shown = bot.watch(asked)
    assert result["reply"] == reply and len(shown[0]) < len(reply) / 2
