"""One turn of a task: the model is asked once and its calls are run, or paused code goes on."""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lambda_function.core.bot import Bot
from lambda_function.core.feature import Brief
from lambda_function.core.reply import Step
from lambda_function.core.text import to_json
from lambda_function.core.turn import Arguments, Caller, Supervision, Turn
from lambda_function.features.tasks.store import Paused, Task, TaskStore

RULES = (
    "You are now working on a task alone, step by step, and nobody will answer questions. "
    "Use a tool that you have if one fits. Never work a figure out in your head. "
    "When a tool has given you the result, call task_completed with it. "
    "If the task cannot be done, say why in words."
)
NUDGE = "Words alone end the task as not done. Call a tool, or task_completed if it is done."


@dataclass
class Completion:
    result: str | None = None  # What `task_completed` has accepted.


@dataclass
class TaskTurn:
    bot: Bot
    store: TaskStore
    task: Task
    turn: Turn

    def take(self) -> str:
        """Return the model's words, if it called no tool. Steps gather on the turn."""
        task, turn = self.task, self.turn
        turn.task_id, turn.earlier_steps = task.id, task.steps
        tools = turn.tools.all()
        has_read = any(step.tool in tools and tools[step.tool].is_foreign for step in task.steps)
        turn.has_foreign_words = task.has_foreign_words or has_read
        turn.tools.failed_changes = set(task.failed_changes)
        built = [step.args.get("name") for step in reversed(task.steps) if step.ok]
        turn.tools.wanted = [*(step.tool for step in task.steps[-2:]), *map(str, built)]
        if task.paused:
            paused, task.paused = task.paused, []
            for each in paused:
                self._call(each.tool, each.args, "person", each.done)
            return ""
        carried = None
        if not task.plan:
            brief = Brief(RULES, task.goal, (task.said, NUDGE) if task.said else None)
            if not (proposal := self.bot.propose(turn, brief)).calls:
                return turn.tools.only_given_links(proposal.words)
            # The calls are saved before they run, so that a second attempt makes the same ones.
            plan = [
                {"name": n, "args": a, "id": f"call{i}"} for i, (n, a) in enumerate(proposal.calls)
            ]
            task.plan = json.loads(self.bot.settings.redact(to_json(plan)))
            task.has_foreign_words = turn.has_foreign_words
            self.store.save(task)
            carried = proposal.carried
        for call in task.plan:
            self._call(call["name"], call["args"], "model")
            if carried and turn.steps and turn.steps[-1].tool == call["name"]:
                turn.steps[-1] = replace(turn.steps[-1], carried=carried)
            carried = None
        return ""

    def _call(self, name: str, args: Arguments, caller: Caller, done: Sequence[Step] = ()) -> None:
        """Call a tool. If its code meets an approval, keep what it did, to go on from there."""
        turn, first = self.turn, len(self.turn.steps)
        if turn.state(Completion).result is not None or self.store.must_stop(self.task):
            return

        def interruption() -> str:
            if any(step.waits_for for step in turn.steps[first:]):
                return "The code is paused until an owner has decided."
            return "The task has been stopped." if self.store.must_stop(self.task) else ""

        supervision = turn.state(Supervision)
        supervision.interruption, supervision.replay = interruption, deque(done)
        step = turn.tools.execute(name, args, caller)
        waiting = [at for at in range(first, len(turn.steps) - 1) if turn.steps[at].waits_for]
        if waiting:
            del turn.steps[waiting[0] + 1 :]  # Its callers have not failed: they will go on.
            made = filter(self._is_replayed, turn.steps[first:])
            self.task.paused.append(
                Paused(name, step.args, turn.steps[-1].waits_for, [*done, *made])
            )

    def _is_replayed(self, step: Step) -> bool:
        """Return whether its result is used again. Code, and a read that was cut, run anew."""
        tool = self.turn.tools.all()[step.tool]
        return tool.changes or (not tool.runs_code and step.result == step.output)
