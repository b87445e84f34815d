"""`/task` and `/stop`."""

from lambda_function.conversation.accounts import approval_notice
from lambda_function.language import detect
from lambda_function.phrases import say
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.tasks import Task, Tasks
from lambda_function.text import cut
from lambda_function.tools.turn import Turn


def task(turn: Turn, goal: str) -> str:
    message, store = turn.message, Tasks(turn.settings, turn.message.session_id)
    language, current = detect(goal, turn.language), store.get()
    sender = message.sender() | {"language": language, "channel_id": message.channel_id}
    is_a_repeat = current and current.id == turn.receipt.id
    if goal and (is_a_repeat or store.start(Task(turn.receipt.id, goal, sender))):
        store.wake(turn.receipt.id, "start")
        return say("task_started", language)
    if not (current := store.get()) or not current.is_active:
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
