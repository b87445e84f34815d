"""One invocation's share of a task: rounds, until it ends, must wait or runs short of time."""

import contextlib
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from lambda_function.access import is_owner
from lambda_function.conversation.outcomes import approval_notice, step_line
from lambda_function.conversation.tasks import rounds
from lambda_function.conversation.turns import keep, new_turn, report
from lambda_function.core.deadline import Deadline
from lambda_function.core.errors import BotError, StorageError
from lambda_function.core.messages import Answer, Outlet, Step, is_a_repeat
from lambda_function.core.phrases import catalogue, say
from lambda_function.core.settings import Settings
from lambda_function.core.text import cut, digest, fenced, well_formed
from lambda_function.core.turn import Turn
from lambda_function.features.tasks.store import Status, Task, Tasks
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.approvals import Approval, Approvals
from lambda_function.tools.effects import HELD

MAX_LEGS = 10
MAX_STEPS = 40
MAX_TOKENS = 300_000
MAX_SAME_ERRORS = 3
PASSING_FAULTS = ("timeout", "model_rate_limit", "model_unavailable", "model_no_answer")
OUTCOME_WAIT_SECONDS = 180  # For a call that is approved at the last moment.


@dataclass
class Leg:
    task: Task
    settings: Settings
    deadline: Deadline
    outlet: Outlet
    tell: Callable[[str, str], None]  # Sends Markdown to the task's chat, under a key.
    each_step: bool  # Whether to tell of every step, or only once in a leg.

    @property
    def store(self) -> Tasks:
        return Tasks(self.settings, self.task.sender["session_id"])

    @property
    def approvals(self) -> Approvals:
        return Approvals(self.settings, self.task.sender["session_id"])

    def run(self) -> None:
        task, spare_seconds = self.task, self.deadline.seconds_left / 2
        if task.held and not self.store.must_stop(task) and not self._hear_decisions():
            return
        task.legs, first_step = task.legs + 1, len(task.steps)
        while task.is_active and not self._end_at_a_limit():
            # A round that is cut short is paid for and lost, so none begins late.
            if self.deadline.seconds_left < spare_seconds:
                self._hand_over(task.steps[first_step:])
                return
            self._play()
            if task.is_active and task.held and not self._hear_decisions():
                return

    def end(self, status: Status, why: str) -> None:
        """Store the final message, which the worker then delivers."""
        task, language = self.task, self.task.sender["language"]
        self._take_outcomes([a for a in self._held() if not self._drop(a)])
        if task.said:
            why += f"\n\n{say('task_words', language)}\n{fenced(cut(task.said, 1_000))}"
        ran = [step_line(s, language) for s in task.steps if s.tool != "task_completed"]
        account = "\n".join([say("task_ran" if ran else "task_ran_nothing", language), *ran])
        heading = say("task_done" if status == "done" else "task_not_done", language)
        task.status = status
        task.reply = self.settings.redact(well_formed(f"{heading}\n{why}\n\n{account}"))
        self.store.save(task)

    def _end_at_a_limit(self) -> bool:
        task, language = self.task, self.task.sender["language"]
        if self.store.must_stop(task):
            self.end("stopped", say("task_stopped", language))
        elif not is_owner(task.message(), self.settings):
            self.end("failed", say("owners_only", language))
        elif task.errors and task.errors.count(task.errors[-1]) >= MAX_SAME_ERRORS:
            self.end("failed", f"{say('task_looping', language)}\n{fenced(task.errors[-1])}")
        elif max(task.rounds, len(task.steps)) >= MAX_STEPS:
            self.end("failed", say("task_too_many_steps", language, steps=MAX_STEPS))
        elif task.usage.total_tokens >= MAX_TOKENS:
            self.end("failed", say("task_too_many_tokens", language, tokens=MAX_TOKENS))
        elif task.legs > MAX_LEGS:
            self.end("failed", say("task_out_of_time", language))
        return not task.is_active

    def _play(self) -> None:
        """Its message's id is the same if it is run again, so it repeats no effect."""
        task, started = self.task, time.monotonic()
        turn = new_turn(task.message(f"#{task.rounds}"), self.settings, self.deadline, self.outlet)
        turn.task, turn.unfinished = task, set(task.unfinished)
        turn.pushed = set(task.pushed)
        turn.found = [step.tool for step in task.steps[-2:]] + _built(task.steps)
        said_before, said, fault = task.said, "", ""
        try:
            said = rounds.play(turn, task)
        except BotError as error:
            if isinstance(error, StorageError):
                raise
            log_failure("round failed", error)
            fault = error.code if error.code in catalogue() else "internal"
        report(turn, 1000 * (time.monotonic() - started))
        steps = self._absorb(turn, said)
        if turn.result is not None:
            self.end("done", turn.result)
        elif said_before and task.said:
            self.end("failed", say("task_gave_up", turn.language))
        elif fault and fault not in PASSING_FAULTS:
            self.end("failed", say(fault, turn.language))
        else:
            task.errors += [say(fault, turn.language)] if fault else []
            if self.store.save(task) and self.each_step:
                self._progress(steps, f"round {task.rounds}")

    def _absorb(self, turn: Turn, said: str) -> list[Step]:
        task = self.task
        steps = [step for step in turn.steps if step.result != HELD]
        task.rounds, task.plan, task.said, task.held = task.rounds + 1, [], said, list(turn.held)
        if len(steps) == 1 and steps[0].ok and is_a_repeat(task.steps + steps):
            task.errors.append(f"{steps[0].tool} was called again, with the same result.")
        task.steps += steps
        task.unfinished, task.pushed = sorted(turn.unfinished), sorted(turn.pushed)
        task.errors += dict.fromkeys(_gist(s) for s in steps if not s.ok and HELD not in s.result)
        for name, count in vars(turn.usage).items():
            setattr(task.usage, name, getattr(task.usage, name) + count)
        return steps

    def _hear_decisions(self) -> bool:
        """Return whether the task can go on. If not, whatever decides it wakes it."""
        task, language = self.task, self.task.sender["language"]
        held = self._held()
        undecided = [approval for approval in held if not approval.outcome]
        if not undecided:
            self._take_outcomes(held)
            task.status = "running"
        elif (last_moment := undecided[0].valid_until + OUTCOME_WAIT_SECONDS) < time.time():
            self.end("failed", say("task_unapproved", language))
        elif task.status == "running":
            self.store.wake(task.id, f"expiry {task.rounds}", at=last_moment + 1)
            for each in undecided:
                self.tell(approval_notice(each, language), digest(task.id, each.code))
            task.status = "waiting"
            self.store.save(task)
        return not undecided

    def _held(self) -> list[Approval]:
        return [approval for code in self.task.held if (approval := self.approvals.get(code))]

    def _drop(self, approval: Approval) -> bool:
        """Return whether it is certain never to run."""
        return bool(self.approvals.decide(approval.code, self.task.id)) or (
            not approval.decided_by and not approval.is_waiting
        )

    def _take_outcomes(self, decided: list[Approval]) -> None:
        task = self.task
        for each in decided:
            outcome = each.outcome or "It was decided, but its outcome is not known."
            task.steps.append(Step(each.tool, json.loads(each.args), outcome, each.ok, 0))
        made, failed = ({a.tool for a in decided if a.ok is ok} for ok in (True, False))
        task.unfinished, task.held = sorted(set(task.unfinished) - made | failed), []

    def _hand_over(self, steps: list[Step]) -> None:
        if self.store.save(self.task):
            self.store.wake(self.task.id, f"leg {self.task.legs}")
            if not self.each_step:
                self._progress(steps, f"leg {self.task.legs}")

    def _progress(self, steps: list[Step], name: str) -> None:
        lines = [step_line(step, self.task.sender["language"]) for step in steps]
        with contextlib.suppress(BotError):  # The final message has all of it.
            if lines:
                self.tell("\n".join(lines), digest(self.task.id, name))


def final_answer(task: Task, settings: Settings) -> Answer:
    """Puts an ended task into the history, once."""
    return keep(task.message(), settings, Answer(task.reply, "model", task.steps, task.usage))


def _gist(step: Step) -> str:
    """An error's first line, which stays the same when the faulty line moves."""
    first = step.result.partition("\n")[0]
    return f"{step.tool}: {re.sub(r'line [0-9]+', 'line N', first)[:300]}"


def _built(steps: list[Step]) -> list[str]:
    return [s.args["name"] for s in reversed(steps) if s.ok and s.tool == "create_or_update_tool"]
