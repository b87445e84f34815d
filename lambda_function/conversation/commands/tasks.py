"""`/task` and `/stop`."""

from lambda_function.conversation.outcomes import approval_notice
from lambda_function.core.language import detect
from lambda_function.core.phrases import say
from lambda_function.core.text import cut
from lambda_function.core.turn import Turn
from lambda_function.features.tasks.store import Task, Tasks
from lambda_function.storage.approvals import Approvals


def task(turn: Turn, goal: str) -> str:
    message, store = turn.message, Tasks(turn.settings, turn.message.session_id)
    language = detect(goal, turn.language)
    sender = message.sender() | {"language": language, "channel_id": message.channel_id}
    new = Task(turn.receipt.id, goal, sender)
    current = store.get()
    is_a_repeat = current and current.id == new.id
    if goal and (is_a_repeat or store.start(new)):
        store.wake(new.id, "start")
        return say("task_started", language)
    if goal:  # Another has got there first, perhaps only just.
        current = store.get()
    if not current or not current.is_active:
        return say("no_task", language)
    store.wake(current.id, turn.receipt.id)  # In case its job was lost.
    waiting = Approvals(turn.settings, message.session_id).waiting()
    notices = [approval_notice(each, language) for each in waiting if each.task == current.id]
    busy = say("task_busy", language, goal=cut(current.goal, 200), steps=len(current.steps))
    return "\n\n".join([*notices, busy])


def stop(turn: Turn, _: str) -> str:
    store = Tasks(turn.settings, turn.message.session_id)
    if not (current := store.get()) or not current.is_active:
        return say("no_task", turn.language)
    store.ask_to_stop(current)
    store.wake(current.id, turn.receipt.id)
    return say("task_stopping", turn.language)
