"""One invocation's share of a task: turns, until it ends, must wait or runs short of time."""

import contextlib
import json
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from lambda_function.core.bot import Bot
from lambda_function.core.buttons import Button
from lambda_function.core.change import Approval
from lambda_function.core.deadline import DELIVERY_SECONDS, JOB_SECONDS
from lambda_function.core.errors import BotError, StorageError, UndeliverableError
from lambda_function.core.message import Message
from lambda_function.core.reply import Step, is_a_repeat
from lambda_function.core.text import cut, digest, fenced, well_formed
from lambda_function.core.turn import Turn
from lambda_function.features.tasks.store import Status, Task, TaskStore, wake
from lambda_function.features.tasks.turns import Completion, TaskTurn
from lambda_function.language.phrases import say
from lambda_function.services.telemetry import log_failure, report_turn
from lambda_function.storage.approvals import Approvals
from lambda_function.storage.collection import Storage

MAX_INVOCATIONS = 10
MAX_STEPS = 40
MAX_TOKENS = 300_000
MAX_SAME_ERRORS = 3
PASSING_FAULTS = ("timeout", "model_rate_limit", "model_unavailable", "model_no_answer")
LONGEST_WAIT_SECONDS = 3_600
OUTCOME_WAIT_SECONDS = 180  # For a call that is approved at the last moment.


class Runner:
    def __init__(self, bot: Bot, storage: Storage, task: Task, message: Message) -> None:
        """`message` is the one that the task's final message answers."""
        self._bot, self._task, self._message = bot, task, message
        self._store = TaskStore(storage, message.chat.session_id)
        self._approvals = Approvals(storage, message.chat.session_id)
        self._channel, self._language = bot.channels[message.chat.channel], task.sender.language
        self._deadline = bot.deadline(JOB_SECONDS)
        self._resume_at = 0.0  # Set if the provider has asked for a wait.

    def run(self) -> None:
        task, spare_seconds = self._task, self._deadline.seconds_left / 2
        if task.waiting_for and not self._store.must_stop(task) and not self._hear_decisions():
            return
        task.invocations, first_step = task.invocations + 1, len(task.steps)
        while task.is_active and not self._end_at_a_limit():
            # A turn that is cut short is paid for and lost, so none begins late.
            if self._deadline.seconds_left < spare_seconds or self._resume_at:
                self._hand_over(task.steps[first_step:])
                return
            self._take_turn()
            if task.is_active and task.waiting_for and not self._hear_decisions():
                return

    def end(self, status: Status, why: str) -> None:
        """Store the final message, which the job then delivers."""
        task, language = self._task, self._language
        self._take_outcomes([each for each in self._awaited() if not self._drop(each)])
        if task.said:
            why += f"\n\n{say('task_words', language)}\n{fenced(cut(task.said, 1_000))}"
        ran = [step.line(language) for step in task.steps if step.tool != "task_completed"]
        listing = "\n".join([say("task_ran" if ran else "task_ran_nothing", language), *ran])
        heading = say("task_done" if status == "done" else "task_not_done", language)
        task.status, task.paused = status, []
        task.reply = self._bot.settings.redact(well_formed(f"{heading}\n{why}\n\n{listing}"))
        self._store.save(task)

    def _end_at_a_limit(self) -> bool:
        task, language = self._task, self._language
        if self._store.must_stop(task):
            self.end("stopped", say("task_stopped", language))
        elif not self._message.person.is_owner:
            self.end("failed", say("owners_only", language))
        elif task.errors and task.errors.count(task.errors[-1]) >= MAX_SAME_ERRORS:
            self.end("failed", f"{say('task_looping', language)}\n{fenced(task.errors[-1])}")
        elif max(task.turns, len(task.steps)) >= MAX_STEPS:
            self.end("failed", say("task_too_many_steps", language, steps=MAX_STEPS))
        elif task.usage.total_tokens >= MAX_TOKENS:
            self.end("failed", say("task_too_many_tokens", language, tokens=MAX_TOKENS))
        elif task.invocations > MAX_INVOCATIONS:
            self.end("failed", say("task_out_of_time", language))
        return not task.is_active

    def _take_turn(self) -> None:
        """Take the next turn. Its id is the same if it is run again, so nothing is repeated."""
        task, started = self._task, time.monotonic()
        message = replace(self._message, id=f"{self._message.id}#{task.turns}")
        turn = self._bot.new_turn(message, self._deadline)
        said_before, said, fault, why = task.said, "", "", ""
        try:
            said = TaskTurn(self._bot, self._store, task, turn).take()
        except BotError as error:
            if isinstance(error, StorageError):
                raise
            log_failure("task's turn failed", error)
            fault, why = error.code, turn.explain(error)
            if error.retry_after_seconds:
                self._resume_at = time.time() + min(error.retry_after_seconds, LONGEST_WAIT_SECONDS)
        report_turn(turn, started)
        steps = self._absorb(turn, said)
        if (result := turn.state(Completion).result) is not None:
            self.end("done", result)
        elif said_before and task.said:
            self.end("failed", turn.say("task_gave_up"))
        elif fault and fault not in PASSING_FAULTS:
            self.end("failed", why)
        else:
            task.errors += [turn.say(fault)] if fault else []
            if self._store.save(task) and not self._channel.rations_pushes:
                self._report(steps, f"turn {task.turns}")

    def _absorb(self, turn: Turn, said: str) -> list[Step]:
        task, steps = self._task, [step for step in turn.steps if not step.waits_for]
        task.turns, task.plan, task.said = task.turns + 1, [], said
        task.waiting_for = [*turn.tools.waiting]
        task.has_foreign_words |= turn.has_foreign_words
        task.failed_changes = sorted(turn.tools.failed_changes)
        if len(steps) == 1 and steps[0].ok and is_a_repeat(task.steps + steps):
            task.errors.append(f"{steps[0].tool} was called again, with the same result.")
        task.steps += steps
        task.errors += dict.fromkeys(_gist(step) for step in steps if not step.ok)
        task.usage.add(turn.usage)
        return steps

    def _hear_decisions(self) -> bool:
        """Return whether the task can go on. If not, whatever decides it wakes it."""
        task, awaited = self._task, self._awaited()
        undecided = [approval for approval in awaited if not approval.outcome]
        if not undecided:
            self._take_outcomes(awaited)
            task.status = "running"
        elif (last_moment := undecided[0].valid_until + OUTCOME_WAIT_SECONDS) < time.time():
            self.end("failed", say("task_unapproved", self._language))
        elif task.status == "running":
            wake(self._bot, self._message.chat, task.id, f"expiry {task.turns}", last_moment + 1)
            for each in undecided:
                self._tell(each.notice(self._language), each.code, each.buttons(self._language))
            task.status = "waiting"
            self._store.save(task)
        return not undecided

    def _awaited(self) -> list[Approval]:
        return list(filter(None, map(self._approvals.get, self._task.waiting_for)))

    def _drop(self, approval: Approval) -> bool:
        """Take a call away from whoever might approve it. Return whether it will never run."""
        return bool(self._approvals.decide(approval.code, self._task.id)) or (
            not approval.decided_by and not approval.is_waiting
        )

    def _take_outcomes(self, decided: list[Approval]) -> None:
        task = self._task
        for each in decided:
            outcome = each.outcome or "It was decided, but its outcome is not known."
            task.steps.append(step := Step(each.tool, json.loads(each.args), outcome, each.ok))
            for paused in task.paused:
                if paused.approval == each.code:
                    paused.done[-1] = step
        made, failed = ({a.tool for a in decided if a.ok is ok} for ok in (True, False))
        unmade = {each for each in task.failed_changes if each.partition(" ")[0] not in made}
        task.failed_changes, task.waiting_for = sorted(unmade | failed), []

    def _hand_over(self, steps: list[Step]) -> None:
        if self._store.save(task := self._task):
            wake(
                self._bot,
                self._message.chat,
                task.id,
                f"invocation {task.invocations}",
                self._resume_at,
            )
            if self._channel.rations_pushes:
                self._report(steps, f"invocation {task.invocations}")

    def _report(self, steps: list[Step], name: str) -> None:
        with contextlib.suppress(BotError):  # The final message has all of it.
            if steps:
                self._tell("\n".join(step.line(self._language) for step in steps), name)

    def _tell(self, markdown: str, name: str, buttons: Sequence[Button] = ()) -> None:
        message, deadline = self._message, self._bot.time_left(DELIVERY_SECONDS)
        with contextlib.suppress(UndeliverableError):  # `/task` still shows what waits, in a reply.
            key, to = digest(self._task.id, name), message.chat.session_id
            if self._channel.rations_pushes:  # There only the newest message's buttons show.
                buttons = [*buttons, self._task.stop_button()]
            self._channel.push(message, to, markdown, key, deadline, buttons)


def _gist(step: Step) -> str:
    """Return an error's first line, in a form that stays the same when the faulty line moves."""
    first = step.result.partition("\n")[0]
    return f"{step.tool}: {re.sub(r'line [0-9]+', 'line N', first)[:300]}"
