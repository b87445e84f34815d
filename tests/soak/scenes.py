"""What people do. A conversation is a run of scenes, and has one erase at most: a second would
hide what the first had left."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from tests.soak.chats import PATIENCE_SECONDS, ApiChat, LineChat, Room, SlackChat
from tests.soak.counting import echoes_of, went_well
from tests.soak.model import Hold
from tests.support import http_event

ERASED_KINDS = ("say", "see", "see", "document", "document", "keep", "snap", "note", "item")
HOLD_SECONDS = 10


def small_talk(chat, dice):
    """Several messages, with no wait for an answer between them."""
    count = 1 if isinstance(chat, Room) else dice.randint(1, 4)
    chat.wait([chat.send(chat.new("say")) for _ in range(count)][-1])


def reflex(chat, dice):
    chat.ask("reflex", f"look {dice.choice(['left', 'right'])} {dice.randint(1, 20)} degrees")


def move(chat, dice):
    chat.ask("move")


def camera(chat, dice):
    chat.ask("snap")


def picture(chat, dice):
    chat.ask("see")


def document(chat, dice):
    if went_well(sent := chat.new("document"), chat.wait(chat.send(sent))):
        _ask_for(chat, "find", sent)


def table(chat, dice):
    if went_well(sent := chat.new("table"), chat.wait(chat.send(sent))):
        _ask_for(chat, "sum", sent)


def household(chat, dice):
    chat.ask(dice.choice(["item", "event"]))


def reminder(chat, dice):
    """It is snoozed once it has rung."""
    asked = chat.new("remind", "Remind me in 3 seconds to feed {}", may_echo=1)
    if went_well(asked, chat.wait(chat.send(asked))):
        _await_echo(chat, asked)
        asked.may_echo += 1
        if went_well(
            snooze := chat.new("snooze", "Snooze for 3 seconds"), chat.wait(chat.send(snooze))
        ):
            _await_echo(chat, asked)


def hook(chat, dice):
    made = chat.call(http_event("POST", "/hooks", {"session_id": chat.session}))
    sent = chat.new("hook", is_a_command=True, is_overtaken=True, may_echo=1)  # It has no answer.
    delivery = http_event("POST", urlsplit(made["url"]).path, {"text": sent.text}, headers={})
    for _ in range(dice.randint(1, 2)):
        assert chat.call(delivery)
    _await_echo(chat, sent)
    chat.soak.seen["hook"] += 1
    chat.call(http_event("DELETE", f"/hooks/{made['id']}"))


def token(chat, dice):
    made = chat.call(http_event("POST", "/tokens", {"name": chat.session, "role": "owner"}))
    usual, chat.token = chat.token, made["token"]
    chat.ask("say")
    chat.token = usual
    assert chat.call(http_event("DELETE", f"/tokens/{made['id']}"))
    revoked = http_event("GET", "/tokens", headers={"authorization": f"Bearer {made['token']}"})
    assert (response := chat.soak.stack.call(revoked)) is None or response[0] != 200
    chat.soak.seen["token"] += 1


def _await_echo(chat, message):
    """If it never comes, the count says so."""
    message.echoes += 1
    give_up = time.monotonic() + PATIENCE_SECONDS
    while echoes_of(message, chat.history()) < message.echoes and time.monotonic() < give_up:
        assert not chat.soak.is_over.wait(1), "the soak has been stopped"


def approval(chat, dice):
    asked, verb = chat.new("note"), dice.choice(["approve", "approve", "deny"])
    if went_well(asked, answer := chat.wait(chat.send(asked))):
        code = re.search(r"/approve (\w{6})", answer.text.replace("\u200b", ""))[1]
        decision = chat.new(verb, f"/{verb} {code}", is_a_command=True, decides=asked.mark)
        if chat.has_buttons:
            chat.press(answer, verb.title(), decision)
        else:
            chat.wait(chat.send(decision))


def erase_by_the_api(chat, dice):
    chat.read_history()
    _overtake(chat, dice, chat.erase)
    chat.mark_as_erased(chat.messages)


def unsend(chat, dice):
    """It waits in the queue behind its message."""
    chat.send(message := chat.new(dice.choice(ERASED_KINDS), is_overtaken=True))
    chat.unsend(message)
    chat.mark_as_erased([message])
    chat.soak.seen["unsent messages"] += 1


def forget(chat, dice, elsewhere=None):
    """`/forget all`, while a turn runs in the linked chat `elsewhere`."""

    def confirm(question):
        for _ in range(10):
            if question and question.text.startswith("This erases"):
                press = chat.new("forget", "/forget yes", is_a_command=True)
                if (answer := chat.press(question, "Yes", press)) and answer.text == "Erased.":
                    return
            question = chat.ask("forget", "/forget all", is_a_command=True)
        raise AssertionError(f"/forget does not work: {chat.messages[-3:]}")

    question, chats = (
        chat.ask("forget", "/forget all", is_a_command=True),
        [chat, *filter(None, [elsewhere])],
    )
    for each in chats:
        each.read_history()
    _overtake(elsewhere, dice, lambda: confirm(question)) if elsewhere else confirm(question)
    erased = [message for each in chats for message in each.messages]
    for each in chats:
        each.mark_as_erased(erased)


def link(first, second):
    """Return whether it worked, and a fact from one chat was then known in the other."""
    issued = first.ask("link", "/link", is_a_command=True)
    if not (code := issued and re.search(r"/link ([\w-]{8,})", issued.text.replace("\u200b", ""))):
        return False
    question = second.ask("link", f"/link {code[1]}", is_a_command=True)
    told = [each for each in first.answers() if each.text.startswith("Link this account")]
    if not told or not question or not question.text.startswith("Link this account"):
        return False
    second.press(question, "Yes", second.new("link", "/link yes", is_a_command=True))
    answer = first.press(told[0], "Yes", first.new("link", "/link yes", is_a_command=True))
    if not answer or "linked with" not in answer.text:
        return False
    if went_well(fact := first.new("keep"), first.wait(first.send(fact))):
        _ask_for(second, "know", fact)
    return True


def _ask_for(chat, kind, earlier):
    chat.soak.model.expected[(message := chat.new(kind)).mark] = earlier.mark
    chat.wait(chat.send(message))


def _overtake(chat, dice, erase):
    """Erase while a message is being answered: at its call of the model, or wherever it is."""
    is_queued, is_a_room = isinstance(chat, SlackChat | LineChat), isinstance(chat, Room)
    kinds = ERASED_KINDS if is_queued else ["say", "keep", "snap", *["see"] * (not is_a_room)]
    message = chat.new(dice.choice(kinds), is_overtaken=True)
    hold = chat.soak.model.holds[message.mark] = Hold()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(chat.send, message)
        if not isinstance(chat, ApiChat):
            sending.result()
        if not is_queued:  # Only the model can tell that it has been received.
            while not hold.has_arrived.wait(0.05) and not _has_ended(chat, message, sending):
                pass
        elif message.text and dice.random() < 0.5:
            hold.has_arrived.wait(HOLD_SECONDS)
        else:
            time.sleep(dice.uniform(0, 0.5))
        if dice.random() < 0.5:
            hold.may_go.set()
        chat.soak.seen["erases in mid-turn"] += not _has_ended(chat, message, sending)
        message.note(f"erase begins; held: {not hold.may_go.is_set()}")
        try:
            erase()
        finally:
            hold.may_go.set()
        message.note("erase has ended")
    sending.result()
    if is_a_room:
        chat.wait(message)


def _has_ended(chat, message, sending):
    return sending.done() if isinstance(chat, ApiChat) else bool(chat.answer_to(message))


SCENES = {small_talk: 90, reflex: 8, move: 8, camera: 5, picture: 7, document: 3, approval: 5}
SCENES |= {household: 6, table: 1}
API_SCENES = {reminder: 4, hook: 3, token: 2}
ROOM_SCENES = {small_talk: 6, reflex: 1, move: 2, camera: 1}
CHATS = (ApiChat, SlackChat, LineChat, lambda soak: SlackChat(soak, in_a_thread=True))


def converse(soak, number, dice, length):
    """Hold one conversation. Its number decides its channel and its ending, so all occur."""
    is_linked = number % 5 == 4
    chats = [SlackChat(soak), LineChat(soak)] if is_linked else [CHATS[number % 5](soak)]
    soak.chats += chats
    scenes = SCENES | (API_SCENES if isinstance(chats[0], ApiChat) else {})
    for chat in chats:
        chat.person = chats[0].session
        small_talk(chat, dice)
    is_linked = is_linked and link(*chats)
    list(SCENES)[number % len(SCENES)](chats[0], dice)
    if isinstance(chats[0], ApiChat):
        list(API_SCENES)[number // 5 % len(API_SCENES)](chats[0], dice)
    while sum(len(chat.messages) for chat in chats) < length and soak.wants_more:
        dice.choices([*scenes], [*scenes.values()])[0](dice.choice(chats), dice)
    chat, *others = dice.sample(chats, len(chats))
    if is_linked:
        forget(chat, dice, *others)
    elif not others:
        endings = [erase_by_the_api, *[unsend, forget] * chat.has_buttons, lambda *_: None]
        endings[number // 5 % len(endings)](chat, dice)
    for chat in chats:
        chat.ask("say")


def talk_aloud(soak, dice):
    soak.chats.append(room := Room(soak))
    for scene in ROOM_SCENES:
        scene(room, dice)
    while soak.wants_more:
        dice.choices([*ROOM_SCENES], [*ROOM_SCENES.values()])[0](room, dice)
    erase_by_the_api(room, dice)
    room.ask("say")
