"""A turn's tools, and the one way for the model, reflexes, code and approvals to call them."""

import json
import re
import threading
import time
from dataclasses import replace
from functools import cached_property
from typing import Any

from lambda_function.conversation import approvals
from lambda_function.conversation.consent import Consent
from lambda_function.conversation.reply_check import ClaimCheck, ComposedLinks
from lambda_function.core.change import Action, Approval, Call, Change, ToolResult
from lambda_function.core.entries import last_turn
from lambda_function.core.errors import (
    BotError,
    NotStartedError,
    RefusedError,
    SettingsError,
    ToolError,
    ToolIsOffError,
    UnreachableError,
)
from lambda_function.core.files import safe_name
from lambda_function.core.message import File
from lambda_function.core.records import encode
from lambda_function.core.reply import Step
from lambda_function.core.schemas import checked
from lambda_function.core.text import as_code, cut, digest, folded, to_json, well_formed
from lambda_function.core.turn import MAX_RESULT_CHARACTERS, Arguments, Caller, Tool, Turn
from lambda_function.language.ranking import scores
from lambda_function.models import ModelSettings
from lambda_function.services.telemetry import log_failure
from lambda_function.storage.idempotency import TurnRecord

RETRY_SECONDS = 0.1
INTERNAL_ERROR = "The tool failed with an internal error."
HELD_BACK = "Held back during the test."

DONE_BEFORE = "It was done for the earlier message, and is not repeated. The result was:"
FILES_LOST = "Its files were lost when the bot restarted. Tell the user."

FOUND_AT_ONCE = 8
MAX_FILES_BACK = 10
MAX_BYTES_BACK = 4_000_000  # As Base64, that is what Lambda's answer can carry.


class Toolbox:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._record = turn, TurnRecord(turn.storage, turn.message)
        self._all: dict[str, Tool] | None = None
        self._looking_up = threading.RLock()
        self.waiting: dict[str, Approval] = {}  # By code.
        self.failed_changes: set[str] = set()  # By `Tool.change_name`, where the last try failed.
        self.is_in_doubt = False  # Whether a change began and then failed, and so may be made.
        self.wanted: list[str] = []  # Added tools to show to the model before others.
        self._read_after = -1  # The number of model calls before a tool brought foreign words.

    def all(self) -> dict[str, Tool]:
        """Return every tool by its name, whoever may call it."""
        with self._looking_up:  # The prompt asks for them on two threads.
            if self._all is None:
                found = {name: tool for name, tool in self._built_in.items() if not tool.gives_way}
                for feature in self._turn.features:
                    for tool in feature.added_tools(self._turn, list(found)):
                        found.setdefault(tool.name, tool)
                for tool in (each for each in self._built_in.values() if each.gives_way):
                    if tool.name in found:
                        tool = replace(tool, name=f"builtin_{tool.name}")
                    found.setdefault(tool.name, tool)
                self._all = found
            return self._all

    def allowed(self, caller: Caller) -> dict[str, Tool]:
        return {name: tool for name, tool in self.all().items() if self._may(tool, caller)}

    def reload(self) -> None:
        self._all = None

    def execute(
        self,
        name: str,
        args: Arguments,
        caller: Caller,
        *,
        dry_run: bool = False,
        approval: Approval | None = None,
        confirmed: Call | None = None,
    ) -> Step:
        """Check the rights and the arguments, run the tool, and note how that went as a step.

        A `dry_run` changes nothing and leaves no step.
        """
        is_a_reflex = caller == "person" and not (approval or confirmed or self._turn.task_id)
        if not (tool := self._built_in.get(name)) or (tool.gives_way and not is_a_reflex):
            tool = self.all().get(name)
        if tool and is_a_reflex and self._is_off(tool):
            raise ToolIsOffError
        if self._turn.sink and tool and caller == "model":
            self._turn.sink({"tool": name})
        if tool and tool.prepare and caller == "model" and self._may(tool, caller):
            args = tool.prepare(self._turn, args)
        if tool and tool.asked_by and caller != "person":  # Its words are sent, now or later.
            args = self._with_given_links(args)
        started, before = time.monotonic(), len(self._turn.steps)
        outer, self._turn.approval = self._turn.approval, approval
        notes: dict[str, Any] = {}  # The step's further fields.
        try:
            tool, valid = self._checked(tool, args, caller)
            if dry_run and tool.changes:
                result = ToolResult(HELD_BACK)
            elif done := self._done_before(name, args):
                result = ToolResult(f"{DONE_BEFORE} {done.result}", self._turn.say("done_before"))
            else:
                action = self._consented_to(tool, args, valid, caller, confirmed)
                if tool.is_foreign and not self._turn.has_foreign_words:
                    self._turn.has_foreign_words, self._read_after = True, len(self._turn.calls)
                result = self._call(tool, args, valid, approval)
                notes["change"] = self._cleaned(approvals.visible(action.words)) if action else ""
            ok = True
        except approvals.NeedsApprovalError as error:
            result, ok, notes["waits_for"] = ToolResult(str(error)), False, error.approval.code
            self.waiting[error.approval.code] = error.approval
        except RefusedError as error:
            result, ok = ToolResult(str(error), error.user_text), False
            notes["question"] = error.question
        except Exception as error:
            log_failure("tool failed", error, tool=name)
            is_ours = isinstance(error, BotError)  # Any other's text may quote a key.
            result, ok = ToolResult(str(error) if is_ours else INTERNAL_ERROR), False
        self._turn.approval = outer
        self._turn.photos += result.photos
        notes["sources"] = [*map(self._cleaned, result.sources)]
        if result.files:
            notes_on_files = [] if dry_run else map(self._hand_back, result.files)
            result = replace(result, text="\n".join([*notes_on_files, result.text]))
        is_kept = not tool or tool.store_result or not ok
        is_kept &= all(each.is_kept for each in self._turn.steps[before:])  # Code may print them.
        step = self._step(name, args, result.text, ok=ok, started=started)
        step = replace(step, user_text=self._cleaned(result.user_text), is_kept=is_kept, **notes)
        if not dry_run:
            self._note(step)
            if tool and tool.changes and ok:
                self.failed_changes -= {name, tool.change_name(self._turn, args)}
            elif tool and tool.changes and not step.question:
                self.failed_changes.add(tool.change_name(self._turn, args))
        return step

    def earlier_deeds(self) -> list[Step]:
        """Return the changes that the last turn made, if this one is to take its place."""
        entries = last_turn(self._turn.history) if self._turn.message.redo else []
        calls = {call.get("id"): call for e in entries for call in e.data.get("tool_calls") or []}
        done = [e for e in entries if e.type == "tool" and e.data.get("status") != "error"]
        made = ((calls.get(e.data.get("tool_call_id")), e.text) for e in done)
        steps = [Step(call["name"], call["args"], text, ok=True) for call, text in made if call]
        return [step for step in steps if (tool := self.all().get(step.tool)) and tool.changes]

    def _done_before(self, name: str, args: Arguments) -> Step | None:
        """Asked the same again, a model may word the same deed differently."""
        same = [step for step in self.earlier_deeds() if step.tool == name]
        exact = [step for step in same if folded(to_json(step.args)) == folded(to_json(args))]
        return next(iter(exact or (same if self._turn.message.redo == "again" else [])), None)

    def deny(self, name: str, args: Arguments, why: str) -> Step:
        self._note(step := self._step(name, args, why, ok=False, started=time.monotonic()))
        return step

    def only_given_links(self, text: str) -> str:
        """Return a model's words without the links that it has made up beside foreign ones."""
        return ComposedLinks(self._turn).only_given(text)

    def false_claims(self, text: str) -> str:
        """Return the sentences that report an action which none of the turn's steps bears out."""
        return ClaimCheck(self._turn, [], has_more=False).false_claims(text)

    def make_once(self, change: Change) -> ToolResult:
        """Make a change, or if an earlier attempt at the message began it, say how that went."""
        request = change.request if isinstance(change.request, str) else to_json(change.request)
        effect = self._record.begin_effect(change.kind, request)
        if not effect.is_new and not change.resumes:
            if effect.is_same and effect.outcome:
                return effect.outcome
            self.is_in_doubt = True
            what = "this call" if effect.is_same else "another call in its place"
            raise ToolError(
                f"Not repeated: an earlier attempt at this message began {what}. "
                f"Its result: {effect.outcome.text if effect.outcome else 'unknown'}"
            )
        try:
            made = _as_result(change.make(effect))
        except NotStartedError:
            self._record.cancel_effect(effect)
            raise
        except Exception:
            self.is_in_doubt = True
            raise
        outcome = replace(
            made, text=self._cleaned(made.text), user_text=self._cleaned(made.user_text)
        )
        if not change.resumes:
            again = f"{FILES_LOST}\n{outcome.text}" if outcome.files else outcome.text
            self._record.finish_effect(effect, replace(outcome, text=again))
        return outcome

    def _with_given_links(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._with_given_links(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._with_given_links(each) for each in value]
        return self.only_given_links(value) if isinstance(value, str) else value

    def _hand_back(self, file: File) -> str:
        """Add a file to the reply, and tell the model whether that worked."""
        turn, name = self._turn, safe_name(self._cleaned(file.name))
        others = [each for each in turn.files if (each.name, each.data) != (name, file.data)]
        if name in (each.name for each in others):
            stem, dot, ending = name.rpartition(".")
            name = f"{stem} ({len(others) + 1}){dot}{ending}"
        size = sum(len(each.data) for each in [*others, file])
        if len(others) >= MAX_FILES_BACK or size > MAX_BYTES_BACK:
            return f"{name} was NOT sent: a reply takes {MAX_FILES_BACK} files, and 4 MB in all."
        if (text := file.data.decode("latin-1")) != turn.settings.redact(text):
            return f"{name} was NOT sent: it has one of the bot's keys in it."
        turn.files = [*others, File(name, file.data)]
        where = "is shown in the console" if turn.chat.is_spoken else "goes to the user"
        return f"{name} {where} with your reply. Write no link to it."

    def _step(self, name: str, args: Arguments, output: str, *, ok: bool, started: float) -> Step:
        """Make a step in the form in which it may be shown and stored."""
        ms = round(1000 * (time.monotonic() - started))
        output, args = self._cleaned(output), json.loads(self._cleaned(to_json(args)))
        return Step(name, args, cut(output, MAX_RESULT_CHARACTERS), ok, ms, output)

    def _note(self, step: Step) -> None:
        self._turn.steps.append(step)
        if self._turn.sink:
            self._turn.sink({"step": encode(step)})

    @cached_property
    def _built_in(self) -> dict[str, Tool]:
        tools = [tool for feature in self._turn.features for tool in feature.tools(self._turn)]
        tools += [Tool(str, n, "Off.", {}, enabled=False) for n in self._turn.bot.absent_tools]
        tools.append(Tool(find_tools, for_code=False, is_work=False, is_choosable=False))
        found = {tool.name: tool for tool in tools}
        unknown = {*self._turn.settings.disabled_tools} - found.keys()
        if unknown and self._turn.features is self._turn.bot.features:
            raise SettingsError(
                f"DISABLED_TOOLS names {', '.join(sorted(unknown))}. The built-in tools are: "
                f"{', '.join(name for name, tool in found.items() if tool.for_model)}."
            )
        return found

    def _cleaned(self, text: str) -> str:
        return self._turn.settings.redact(well_formed(text))

    def _is_off(self, tool: Tool) -> bool:
        """A chat's choice leaves the tools that only serve others, such as the end of a task."""
        chosen = self._turn.chat.tools
        is_left_out = chosen is not None and tool.name not in chosen and tool.is_choosable
        return is_left_out or tool.name in self._turn.settings.disabled_tools

    def _may(self, tool: Tool, caller: Caller) -> bool:
        fits = {"model": tool.for_model, "code": tool.for_code, "person": True}
        is_open = fits[caller] and not self._is_off(tool) and tool.is_for(self._turn.message)
        return is_open and not self._strays_from_the_goal(tool)

    def _strays_from_the_goal(self, tool: Tool) -> bool:
        """When a small model is stuck in a task it tries any tool, even `forget`."""
        turn = self._turn
        if not (turn.task_id and tool.asked_by and turn.settings.of(ModelSettings).is_guided):
            return False
        return not Consent(turn).is_in_the_message(tool)

    def _checked(
        self, tool: Tool | None, args: Arguments, caller: Caller
    ) -> tuple[Tool, Arguments]:
        if not tool or not self._may(tool, caller):
            known = [name for name, each in self._built_in.items() if self._may(each, caller)]
            raise ToolError(f"There is no such tool. Try one of: {', '.join(known)}.")
        if not self._turn.deadline.seconds_left:
            raise ToolError("It was not run: the turn is out of time.")
        return tool, checked(tool, args)

    def _consented_to(
        self, tool: Tool, args: Arguments, valid: Arguments, caller: Caller, confirmed: Call | None
    ) -> Action | None:
        """Return what the call is about to change, or raise if the asker must confirm that."""
        turn = self._turn
        if not tool.needs_consent or tool.needs_approval or (caller == "person" and not confirmed):
            return None
        action = tool.action(turn, **valid) if tool.action else _as_called(tool, args)
        if not action:
            return None
        if confirmed:
            if digest(action.removes) != confirmed.removes:
                raise ToolError("It would now remove something else. Ask for it again.")
        elif turn.has_foreign_words or turn.overheard:
            # Calls that a model makes together cannot have read each other's results.
            is_unread = caller == "model" and len(turn.calls) == self._read_after
            is_exposed = turn.has_foreign_words and not is_unread
            if not Consent(turn).is_given(tool, args, action, is_exposed=is_exposed):
                approvals.ask_to_confirm(turn, tool, args, action)
        return action

    def _call(
        self, tool: Tool, args: Arguments, valid: Arguments, approval: Approval | None
    ) -> ToolResult:
        result = self._run(tool, valid)
        if approval:
            return self.make_once(approvals.as_approved(result, approval))
        if isinstance(result, ToolResult):
            return result
        if tool.needs_approval:
            approvals.ask(self._turn, tool, args, result)
        return self.make_once(result)

    def _run(self, tool: Tool, args: Arguments) -> ToolResult | Change:
        try:
            result = tool.run(self._turn, **args)
        except UnreachableError:
            if not tool.may_retry:
                raise
            time.sleep(RETRY_SECONDS)
            result = tool.run(self._turn, **args)
        return result if isinstance(result, Change) else _as_result(result)


def _as_result(result: str | ToolResult) -> ToolResult:
    return ToolResult(result) if isinstance(result, str) else result


def _as_called(tool: Tool, args: Arguments) -> Action:
    return Action(as_code(f"{tool.name} {to_json(args)}" if args else tool.name))


def find_tools(turn: Turn, query: str) -> str:
    """You have more tools than are shown. Find them by English keywords, and then call them."""
    added = [t for t in turn.tools.allowed("model").values() if t.is_dynamic or t.offered_for]
    found = most_relevant(query, added)[: min(FOUND_AT_ONCE, turn.settings.max_tools)]
    turn.tools.wanted[:0] = [tool.name for tool in found]
    return "\n".join(f"{t.name}: {t.description[:200]}" for t in found) or "None fits."


def most_relevant(query: str, tools: list[Tool]) -> list[Tool]:
    texts = [f"{re.sub('(?<=[a-z])(?=[A-Z])', ' ', t.name)} {t.description}" for t in tools]
    ranked = sorted(zip(scores(query, texts), tools, strict=True), key=lambda pair: -pair[0])
    return [tool for score, tool in ranked if score > 0]
