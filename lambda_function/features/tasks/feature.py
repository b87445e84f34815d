"""`/task` and `/stop`, and the only way for a task to end as done."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from annotated_types import MinLen

from lambda_function.core.change import Approval
from lambda_function.core.errors import ToolError
from lambda_function.core.feature import Command, Feature, View
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt
from lambda_function.core.records import pick
from lambda_function.core.reply import Step
from lambda_function.core.text import cut
from lambda_function.core.turn import Example, Hints, Tool, Turn
from lambda_function.features.tasks.runner import Completion
from lambda_function.features.tasks.store import Task, TaskStore, wake
from lambda_function.language.detection import detect
from lambda_function.language.phrases import say
from lambda_function.storage.waiting import Approvals

EXAMPLES = tuple(
    Example(
        f"Task: {goal}",
        [
            Step("run_python", {"code": code}, out, True),
            Step("task_completed", {"result": result}, "Accepted.", True),
        ],
    )
    for goal, code, out, result in [
        (
            "Add up the cubes of 1 to 9.",
            "print(sum(n ** 3 for n in range(1, 10)))",
            "2025",
            "The sum is 2025.",
        ),
        ("Write the word lamp backwards.", "print('lamp'[::-1])", "pmal", "It is pmal."),
    ]
)


class Tasks(Feature):
    def tools(self, turn: Turn) -> list[Tool]:
        tool = Tool(
            self.task_completed,
            enabled=bool(turn.task_id),
            for_code=False,
            is_work=False,
            is_choosable=False,
            hints=Hints(is_sensible=lambda turn: not _refusal(turn), examples=EXAMPLES),
        )
        return [tool]

    def task_completed(self, turn: Turn, result: Annotated[str, MinLen(1)]) -> str:
        """End the task, with its result for the user in their language."""
        if why := _refusal(turn):
            raise ToolError(f"Refused: {why}")
        if untrue := self.bot.false_claims(turn, result):
            raise ToolError(f"Refused: no tool has done what you report here: {untrue}")
        turn.state(Completion).result = turn.tools.only_given_links(result)
        return "Accepted."

    def commands(self) -> list[Command]:
        return [
            Command("task", self._start, owners_only=True, takes_text=True),
            Command("stop", self._stop, owners_only=True),
        ]

    def stop(self, turn: Turn) -> str:
        current = (
            turn.person.is_owner and TaskStore(self.storage, turn.message.chat.session_id).get()
        )
        return self._stop(turn, "") if current and current.is_active else ""

    def jobs(self) -> dict[str, Callable[[Job, Attempt], None]]:
        from lambda_function.features.tasks.runner import carry_on  # Only the worker needs it.

        return {"task": partial(carry_on, self.bot, self.storage)}

    def decided(self, turn: Turn, approval: Approval) -> None:
        if approval.task:
            wake(self.bot, turn.message.chat, approval.task, approval.code)

    def overview(self, view: View) -> dict[str, Any]:
        task = TaskStore(self.storage, view.session_id).get()
        return {"task": task and pick(task, "id", "goal", "status", "reply")}

    def _start(self, turn: Turn, goal: str) -> str:
        chat, store = turn.message.chat, TaskStore(self.storage, turn.message.chat.session_id)
        language = detect(goal, turn.language, timezone=turn.timezone)
        new, current = Task(turn.id, goal, turn.message.sender(language)), store.get()
        is_a_repeat = current and current.id == new.id
        if goal and (is_a_repeat or store.start(turn.message, new)):
            wake(self.bot, chat, new.id, "start")
            turn.buttons.append(new.stop_button())
            return say("task_started", language)
        if goal:  # Another has got there first, perhaps only just.
            current = store.get()
        if not current or not current.is_active:
            return say("no_task", language)
        wake(self.bot, chat, current.id, turn.id)  # In case its job was lost.
        waiting = Approvals(self.storage, chat.session_id).waiting()
        waiting = [each for each in waiting if each.task == current.id]
        notices = [each.notice(language) for each in waiting]
        turn.buttons += [
            *(b for each in waiting for b in each.buttons(language)),
            current.stop_button(),
        ]
        busy = say("task_busy", language, goal=cut(current.goal, 200), steps=len(current.steps))
        return "\n\n".join([*notices, busy])

    def _stop(self, turn: Turn, which: str) -> str:
        """A button says `which`, so that an old one cannot stop a later task."""
        store = TaskStore(self.storage, turn.message.chat.session_id)
        if not (current := store.get()) or not current.is_active:
            return turn.say("no_task")
        if which.startswith("#") and not current.id.startswith(which[1:]):
            return turn.say("task_has_ended")
        store.ask_to_stop(current)
        wake(self.bot, turn.message.chat, current.id, turn.id)
        return turn.say("task_stopping")


def _refusal(turn: Turn) -> str:
    """Say why the turn's task cannot be called done now, if it cannot."""
    idle = {name for name, tool in turn.tools.all().items() if not tool.is_work}
    work = [step for step in [*turn.earlier_steps, *turn.steps] if step.tool not in idle]
    if not any(step.ok for step in work):
        return "nothing has run successfully yet. Do the work with tools first."
    if failed := turn.tools.failed_changes | (set() if work[-1].ok else {work[-1].tool}):
        return f"{', '.join(sorted(failed))} has not really succeeded yet."
    return "you had not seen the last result. Call this again, on its own." if turn.steps else ""


FEATURE = Tasks
