"""One invocation's share of a task: turns, until it ends, must wait or runs short of time."""

import contextlib
import json
import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lambda_function.core.bot import Bot
from lambda_function.core.change import Approval
from lambda_function.core.clock import DELIVERY_SECONDS, JOB_SECONDS
from lambda_function.core.errors import BotError, StorageError, UndeliverableError
from lambda_function.core.feature import Brief
from lambda_function.core.jobs import Job
from lambda_function.core.message import Attempt, Message
from lambda_function.core.reply import Button, Reply, Step, is_a_repeat
from lambda_function.core.text import cut, digest, fenced, to_json, well_formed
from lambda_function.core.turn import Arguments, Caller, Supervision, Turn
from lambda_function.features.tasks.store import Paused, Status, Task, TaskStore, wake
from lambda_function.language.phrases import say
from lambda_function.services.telemetry import log_failure, report_turn
from lambda_function.storage.media import Pictures
from lambda_function.storage.waiting import Approvals

MAX_INVOCATIONS = 10
MAX_STEPS = 40
MAX_TOKENS = 300_000
MAX_SAME_ERRORS = 3
PASSING_FAULTS = ("timeout", "model_rate_limit", "model_unavailable", "model_no_answer")
LONGEST_WAIT_SECONDS = 3_600
OUTCOME_WAIT_SECONDS = 180  # For a call that is approved at the last moment.

RULES = (
    "You are now working on a task alone, step by step, and nobody will answer questions. "
    "Use a tool that you have if one fits. Never work a figure out in your head. "
    "When a tool has given you the result, call task_completed with it. "
    "If the task cannot be done, say why in words."
)
NUDGE = "Words alone end the task as not done. Call a tool, or task_completed if it is done."


class Runner:
    def __init__(self, bot: Bot, task: Task, message: Message) -> None:
        """`message` is the one that the task's final message answers."""
        self._bot, self._task, self._message = bot, task, message
        self._store = TaskStore(bot.storage, message.chat.session_id)
        self._approvals = Approvals(bot.storage, message.chat.session_id)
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
            said = TaskTurn(self._store, task, turn).take()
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
        pictures = Pictures(turn.storage, turn.chat.session_id)
        made = pictures.keep_files(turn.message, turn.short_id, turn.files)
        if turn.files and not made:
            raise StorageError("The task's files could not be kept.")
        task.files = [*{each.name: each for each in [*task.files, *made]}.values()]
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
            name = f"invocation {task.invocations}"
            wake(self._bot, self._message.chat, task.id, name, self._resume_at)
            if self._channel.rations_pushes:
                self._report(steps, name)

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


@dataclass
class Completion:
    result: str | None = None  # What `task_completed` has accepted.


@dataclass
class TaskTurn:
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
            if not (proposal := turn.bot.agent(turn).propose(brief)).calls:
                return turn.tools.only_given_links(proposal.words)
            # The calls are saved before they run, so that a second attempt makes the same ones.
            plan = [
                {"name": n, "args": a, "id": f"call{i}"} for i, (n, a) in enumerate(proposal.calls)
            ]
            task.plan = json.loads(turn.settings.redact(to_json(plan)))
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


def carry_on(bot: Bot, job: Job, attempt: Attempt) -> None:
    channel, task_id = bot.channels[job.channel], job.payload["task"]
    store, message_id = TaskStore(bot.storage, job.message.session_id), f"task:{task_id}"
    if not (task := store.get()) or task.id != task_id:
        # With no reply, a delivery is finished: another task may have begun during an outage.
        message, reply = channel.message(job.message, "", attempt, id=message_id), None
        if store.lost_task() == task_id:
            language = bot.new_turn(message, bot.deadline(JOB_SECONDS)).language
            reply = Reply(f"{say('task_not_done', language)}\n{say('internal', language)}", "model")
        bot.delivery(job, message).announce(reply)
        return
    message = channel.message(task.sender, f"/task {task.goal}", attempt, id=message_id)
    if task.is_active and attempt.is_last_attempt:
        Runner(bot, task, message).end("failed", say("internal", task.sender.language))
    elif task.is_active:
        with channel.messenger(message, job.payload).working():
            Runner(bot, task, message).run()
    if not task.is_active and store.get():  # Else it was erased meanwhile.
        reply = Reply(
            task.reply,
            "model",
            task.steps,
            task.usage,
            files=task.files,
            has_foreign_words=task.has_foreign_words,
        )
        bot.delivery(job, message).announce(reply)
