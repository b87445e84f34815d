"""`/task` and `/stop`, and the only way for a task to end as done."""

from typing import Annotated, Any

from annotated_types import MinLen

from lambda_function.core.change import Approval
from lambda_function.core.component import on_job
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Feature, View, command
from lambda_function.core.jobs import Job
from lambda_function.core.message import Message
from lambda_function.core.records import pick
from lambda_function.core.text import cut
from lambda_function.core.turn import Hints, Tool, Turn
from lambda_function.features.tasks.runner import Completion, carry_on
from lambda_function.features.tasks.store import Task, TaskStore, wake
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.storage.waiting import Approvals


class Tasks(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        tool = Tool(
            self.task_completed,
            enabled=bool(turn.task_id),
            for_code=False,
            is_work=False,
            is_choosable=False,
            hints=Hints(is_sensible=lambda turn: not _refusal(turn)),
        )
        return [tool]

    def task_completed(self, turn: Turn, result: Annotated[str, MinLen(1)]) -> str:
        """End the task, with its result for the user in their language."""
        if why := _refusal(turn):
            raise ToolError(f"Refused: {why}")
        if untrue := turn.tools.false_claims(result):
            raise ToolError(f"Refused: no tool has done what you report here: {untrue}")
        turn.state(Completion).result = turn.tools.only_given_links(result)
        return "Accepted."

    def stop(self, turn: Turn) -> str:
        store = TaskStore(self.storage, turn.chat.session_id)
        return self._stop(turn, "") if turn.person.is_owner and store.active() else ""

    @on_job("task")
    def _carry_on(self, job: Job, message: Message) -> None:
        carry_on(self.bot, job, message.attempt)

    def decided(self, turn: Turn, approval: Approval) -> None:
        if approval.task:
            wake(self.bot, turn.chat, approval.task, approval.code)

    def overview(self, view: View) -> dict[str, Any]:
        task = TaskStore(self.storage, view.session_id).get()
        return {"task": task and pick(task, "id", "goal", "status", "reply")}

    @command("task", owners_only=True, takes_text=True)
    def _start(self, turn: Turn, goal: str) -> str:
        chat, store = turn.chat, TaskStore(self.storage, turn.chat.session_id)
        language = detect(goal, turn.language, timezone=turn.timezone)
        if goal and any(not each.is_background for each in turn.message.pictures):
            return say("task_has_pictures", language)
        if goal and _quotes_words(turn.message):
            return say("task_has_a_quote", language)
        if goal:
            new, current = Task(turn.id, goal, turn.message.sender(language)), store.get()
            is_a_repeat = current and current.id == new.id
            if is_a_repeat or store.start(turn.message, new):
                wake(self.bot, chat, new.id, "start")
                turn.buttons.append(new.stop_button())
                return say("task_started", language)
        if not (current := store.active()):  # Another may have got there first, only just.
            return say("no_task", language)
        wake(self.bot, chat, current.id, turn.id)  # In case its job was lost.
        waiting = Approvals(self.storage, chat.session_id).waiting()
        waiting = [each for each in waiting if each.task == current.id]
        notices = [each.notice(language) for each in waiting]
        turn.buttons += [button for each in waiting for button in each.buttons(language)]
        turn.buttons.append(current.stop_button())
        busy = say("task_busy", language, goal=cut(current.goal, 200), steps=len(current.steps))
        return "\n\n".join([*notices, busy])

    @command("stop", owners_only=True)
    def _stop(self, turn: Turn, which: str) -> str:
        """A button says `which`, so that an old one cannot stop a later task."""
        store = TaskStore(self.storage, turn.chat.session_id)
        if not (current := store.active()):
            return turn.say("no_task")
        if which.startswith("#") and not current.id.startswith(which[1:]):
            return turn.say("task_has_ended")
        store.ask_to_stop(current)
        wake(self.bot, turn.chat, current.id, turn.id)
        return turn.say("task_stopping")


def _quotes_words(message: Message) -> bool:
    """A quoted file does not count, nor do the words that stand for its message."""
    with_files = {each.message_id for each in message.quotes if each.is_a_file} - {""}
    quotes = (each for each in message.quotes if not each.is_background and not each.is_a_file)
    return any(each.message_id not in with_files for each in quotes)


def _refusal(turn: Turn) -> str:
    """Say why the turn's task cannot be called done now, if it cannot."""
    idle = {name for name, tool in turn.tools.all().items() if not tool.is_work}
    work = [step for step in [*turn.earlier_steps, *turn.steps] if step.tool not in idle]
    if not any(step.ok for step in work):
        return "nothing has run successfully yet. Do the work with tools first."
    if failed := turn.tools.failed_changes | (set() if work[-1].ok else {work[-1].tool}):
        return f"{', '.join(sorted(failed))} has not really succeeded yet."
    return "you had not seen the last result. Call this again, on its own." if turn.steps else ""
