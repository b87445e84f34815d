"""`/task`, through the queue and the worker."""

import json
import time
from itertools import count

import pytest

from lambda_function.conversation import approvals
from lambda_function.features.tasks import runner
from tests.fakes import line, slack
from tests.fakes.model import action, calls, completes, fails, relay, says, together
from tests.fakes.server import Reply
from tests.fakes.site import NOTES
from tests.features.test_documents import send_file
from tests.support import code_in, unique

PI = {
    "name": "pi_digits",
    "description": "Pi to so many decimal places.",
    "code": """
def pi_digits(places: int) -> str:
    scale = 10 ** (places + 10)
    def arctan_of_one_over(x):
        total, term, n = 0, scale // x, 1
        while term:
            total += term // n if n % 4 == 1 else -(term // n)
            term, n = term // (x * x), n + 2
        return total
    return "3." + str(16 * arctan_of_one_over(5) - 4 * arctan_of_one_over(239))[1 : places + 1]
""",
    "test": "assert pi_digits(2) == '3.14'",
}
SUM = calls("run_python", code="6 * 7")


def run(channels, goal="Work"):
    """The task's final message."""
    channels.bot.ask(f"/task {goal}")
    channels.work()
    return channels.bot.inbox()[-1]


def endless():
    numbers = count()
    return lambda _: calls("run_python", code=str(next(numbers)))


@pytest.mark.slow
def test_pi_ends_with_a_stored_tool_that_outlasts_a_restart(bench, fake_model):
    build = calls("create_or_update_tool", **PI)
    fake_model.script(build, calls("pi_digits", places=10), completes)
    done = bench.run("task", "円周率の計算をして10桁を表示する")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("✅ タスクが完了しました。\n3.1415926535\n")
    assert "create_or_update_tool" in done.stderr
    fake_model.script(calls("pi_digits", places=20), relay)
    body = bench.ask("20桁は？", "--session", "another")
    assert [step["tool"] for step in body["steps"]] == ["pi_digits"]
    assert body["reply"] == "3.14159265358979323846"
    fake_model.script(says("Done!"), says("Done!"))
    assert bench.run("task", "Nothing").returncode == 1


def test_the_weather_is_looked_up_and_sent_on_line(channels, bot):
    channels.make_owner()
    bot.model.script(
        calls("get_weather", place="Tokyo"),
        lambda body: calls("notify", text=body["messages"][-1]["content"], channel="line"),
        completes,
    )
    final = run(channels, "Look up the weather and tell me on LINE")
    [(how, to, text)] = channels.line.sent
    assert (how, to) == ("push", channels.user) and "light rain, 35.7°C" in text
    assert final.startswith("✅") and "get_weather" in final and "notify" in final
    assert len(bot.inbox()) == 3 and bot.contents()[-1] == final


@pytest.mark.parametrize("boast", [calls("task_completed", result="Sent!"), says("Sent!")])
def test_a_placeholder_key_and_a_claim_of_success_end_as_not_done(channels, bot, boast):
    code = "def weather() -> str:\n  return http_get('https://x/?key=YOUR_API_KEY')"
    tool = {"name": "weather", "description": "d", "code": code, "test": "assert weather()"}
    bot.model.script(calls("create_or_update_tool", **tool), calls("get_date_time"))
    bot.model.otherwise = boast
    final = run(channels, "Look up the weather and tell me on LINE")
    assert final.startswith("❌ The task is not done.") and "placeholder" in final
    assert channels.line.sent == []


def test_completion_needs_work_that_the_model_has_seen(channels, bot):
    done = calls("task_completed", result="42")
    bot.model.script(done, together(SUM, done), done, SUM)
    assert run(channels).startswith("✅")
    results = [m["content"] for m in bot.model.last["messages"] if m["role"] == "tool"]
    assert "nothing has run" in results[0] and "had not seen" in results[2]
    assert len(bot.model.steps) == 1


@pytest.mark.parametrize(
    ("step", "why", "model_calls"),
    [
        (calls("run_python", code="1 / 0"), "three times:\n```\nrun_python: ZeroDivisionError", 3),
        (SUM, "called again, with the same result", 4),
        (fails(401), "OPENAI_API_KEY", 1),
    ],
)
def test_a_task_that_gets_nowhere_ends_with_an_account(channels, bot, step, why, model_calls):
    bot.model.otherwise = step
    assert why in run(channels) and len(bot.model.requests) == model_calls


@pytest.mark.parametrize(
    ("cap", "value", "why"), [("MAX_STEPS", 3, "3 steps"), ("MAX_TOKENS", 300, "300 tokens")]
)
def test_steps_and_tokens_are_capped(channels, bot, monkeypatch, cap, value, why):
    monkeypatch.setattr(runner, cap, value)
    bot.model.otherwise = endless()
    assert why in run(channels) and len(bot.model.requests) == 3


@pytest.mark.slow
def test_a_long_task_carries_on_in_the_next_invocation_ten_at_most(channels, bot):
    step = endless()
    bot.model.otherwise = lambda body: time.sleep(0.4) or step(body)
    bot.ask("/task Count")
    bot.set(TURN_SECONDS=0.8)
    assert len(channels.work()) == 11
    assert "ran out of time" in bot.inbox()[-1] and len(bot.model.requests) <= 10


def test_stop_does_not_queue_behind_the_task_and_no_tool_runs_after_it(channels, bot):
    channels.make_owner()
    moves = bot.moves

    def stop_meanwhile(_):
        assert "Stopping" in channels.say("/stop")
        return calls("look", direction="down")

    bot.model.script(SUM, stop_meanwhile)
    final = channels.say("/task Go on and on")
    assert "It was stopped" in final and "run_python" in final and bot.moves == moves
    assert [how for how, _, _ in channels.line.sent] == ["reply", "reply", "push"]


def test_one_task_at_a_time_and_for_owners_only(channels, bot):
    assert "owners" in channels.say("/task Mine") and "owners" in channels.say("/stop")
    assert "No task" in bot.ask("/task") and "No task" in bot.ask("/stop")
    bot.ask("/task First")
    assert "still on this task, with 0 steps taken: First" in bot.ask("/task Second")
    bot.model.script(SUM, completes)
    channels.work()
    assert sum("✅" in text for text in bot.inbox()) == 1 and len(bot.model.requests) == 2


def test_progress_in_slack_goes_to_the_thread_and_notifies_nobody(channels, bot):
    bot.set(OWNER_IDS="slack:UOWNER")
    bot.model.script(calls("run_python", code="'<!channel>'"), completes)
    event = slack.event(f"<@{slack.BOT}> /task Go", user="UOWNER")
    channels.deliver(slack.signed(event))
    assert "Stop the task" in str(channels.slack.posts[0]["blocks"])
    assert [post["thread_ts"] for post in channels.slack.posts] == [event["event"]["ts"]] * 3
    assert not any(post["notifies"] for post in channels.slack.posts)


@pytest.mark.parametrize(("decision", "mark", "writes"), [("approve", "✅", 1), ("deny", "❌", 0)])
def test_a_task_waits_for_an_approval_and_goes_on(channels, bot, site, decision, mark, writes):
    bot.set(PLUGINS=site.publish(NOTES))
    bot.model.script(calls("demo_add", body={"text": "a"}))
    bot.model.otherwise = completes
    code = code_in(run(channels))
    assert site.calls == [] and len(bot.model.requests) == 1
    bot.ask(f"/{decision} {code}")
    channels.work()
    assert bot.inbox()[-1].startswith(mark) and len(site.calls) == writes


def test_a_call_that_is_approved_before_its_round_ends_needs_no_second_job(channels, bot, site):
    def approve(_):
        [waiting] = bot.http("GET", f"{bot.path()}/overview")["approvals"]
        return {"said": bot.ask(f"/approve {waiting['code']}")}

    site.pages["/approve"] = approve
    bot.set(PLUGINS=site.publish(NOTES), ALLOWED_HOSTS=site.host)
    meanwhile = calls("run_python", code=f"http_get('{site.url}/approve')")
    bot.model.script(together(calls("demo_add", body={"text": "a"}), meanwhile), completes)
    bot.ask("/task Note it")
    channels.work_on(job := channels.receive())
    channels.delete(job)
    assert bot.inbox()[-1].startswith("✅") and "demo_add" in bot.inbox()[-1]


def test_an_approval_that_never_comes_ends_the_task(channels, bot, site, monkeypatch):
    monkeypatch.setattr(approvals, "VALID_SECONDS", -approvals.VALID_SECONDS)
    bot.set(PLUGINS=site.publish(NOTES))
    bot.model.script(calls("demo_add", body={"text": "a"}))
    assert "not approved in time" in run(channels)


def test_stopping_a_waiting_task_drops_its_call(channels, bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    bot.model.script(calls("demo_add", body={"text": "a"}))
    code = code_in(run(channels))
    bot.ask("/stop")
    channels.work()
    assert "stopped" in bot.inbox()[-1] and "Nothing here" in bot.ask(f"/approve {code}")


def test_a_round_that_is_run_again_repeats_no_effect_and_the_end_is_told_once(
    channels, bot, monkeypatch
):
    channels.make_owner()
    moves, nod = bot.moves, calls("gesture", name="nod")
    save, crashes = runner.TaskStore.save, [RuntimeError()]

    def crash_once(store, task):
        if crashes and not task.plan:
            raise crashes.pop()
        return save(store, task)

    monkeypatch.setattr(runner.TaskStore, "save", crash_once)
    bot.model.script(nod, completes)
    channels.line.refusals.extend([None, *[Reply(status=500)] * 3])
    for message in channels.deliver(line.signed(line.event("/task Nod", channels.user))):
        channels.work_on(message)
    assert bot.moves == moves + 1 and [text[0] for text in channels.line.texts] == ["I", "✅"]


def test_erasing_a_session_ends_its_task_and_leaves_none_of_it(channels, bot):
    goal = unique("secret")
    bot.ask(f"/task {goal}")
    bot.model.script(lambda _: bot.http("DELETE", bot.path()) and SUM)
    channels.work()
    assert goal not in bot.everything_stored() and bot.inbox() == []


def acts(tool, **arguments):
    return says(action(tool, arguments))


def test_a_task_in_json_mode(channels, bot):
    bot.set(TOOL_CALLING="json")
    bot.model.script(acts("run_python", code="6 * 7"), acts("task_completed", result="42"))
    assert run(channels).startswith("✅ The task is done.\n42")


def actions_offered(request):
    forms = request.json["response_format"]["json_schema"]["schema"]["anyOf"]
    return {form["properties"]["action"]["const"] for form in forms}


@pytest.mark.parametrize("goal", ["Work out 6 times 7", "6かける7を計算して", "請計算 6 乘以 7"])
def test_a_small_model_changes_nothing_that_the_goal_does_not_ask_for(channels, bot, goal):
    bot.model.script(calls("remember", fact="Likes tea"), says("Good."))
    bot.ask("Remember that I like tea")
    bot.set(TOOL_CALLING="guided")
    in_code = acts("run_python", code="edit_list(name='shopping', add=['herring'])")
    bot.model.script(acts("forget", fact="Likes tea"), in_code, says("No."), says("No."))
    result = run(channels, goal)
    assert "There is no such tool" in result and "NameError" in result
    offered = actions_offered(bot.model.requests[-1])
    assert {"run_python", "create_or_update_tool", "search"} <= offered
    assert not offered & {"forget", "remember", "edit_list", "set_reminder", "change_reminder"}
    assert "Likes tea" in bot.ask("/facts")
    assert "herring" not in bot.ask("What is on my shopping list?")


@pytest.mark.parametrize(
    ("goal", "tool"),
    [
        ("Work out 6 times 7 and put it on my shopping list", "edit_list"),
        ("Remind me of the result of 6 times 7 at 9pm", "set_reminder"),
        ("Send me the result of 6 times 7", "notify"),
        ("6かける7を計算して、結果を覚えて", "remember"),
    ],
)
def test_a_small_model_is_offered_what_the_goal_asks_for(channels, bot, goal, tool):
    bot.set(TOOL_CALLING="guided")
    bot.model.script(acts("run_python", code="6 * 7"), acts("task_completed", result="42"))
    run(channels, goal)
    assert tool in actions_offered(bot.model.requests[0])


def test_a_goal_asks_for_a_change_as_a_message_does(channels, bot):
    bot.model.script(calls("search", query="news"), calls("notify", text="Rain"), completes)
    assert run(channels, "Send me the news").startswith("✅")


TELL = {
    "name": "tell",
    "description": "Tell.",
    "code": "def tell() -> str:\n  return notify('Rain', channel='line')",
    "test": "assert tell()",
}
TELL_HERE = TELL | {"code": "def tell() -> str:\n  return notify('Rain')"}
TO_OWNER = {"text": "Rain", "to": "owner"}
ON_LINE = {"text": "Rain", "channel": "line"}


@pytest.mark.parametrize(
    ("steps", "mark"),
    [
        ([calls("create_or_update_tool", **TELL)], "❌"),
        ([calls("create_or_update_tool", **TELL), calls("tell")], "✅"),
        ([calls("create_or_update_tool", **TELL), calls("notify", text="Rain")], "❌"),
        ([calls("create_or_update_tool", **TELL_HERE), calls("notify", **ON_LINE)], "❌"),
        ([calls("notify", **TO_OWNER, channel="slack"), calls("notify", **TO_OWNER)], "❌"),
        ([calls("notify", text="a", channel="mail"), calls("notify", **ON_LINE)], "✅"),
        ([calls("notify", text="a", channel="slack"), calls("notify", text="a")], "❌"),
        ([calls("create_or_update_tool", **PI | {"name": n}) for n in ("Pi", "pi_digits")], "✅"),
        ([calls("create_or_update_tool", **t) for t in (TELL | {"test": "1"}, PI)], "❌"),
        ([*(calls("look", direction=way) for way in "abc"), calls("look", direction="up")], "✅"),
        ([together(*(calls("run_python", code=str(n)) for n in range(13)))], "✅"),
    ],
)
def test_what_counts_as_done(channels, bot, toolshed, steps, mark):
    bot.set(OWNER_IDS=f"line:{channels.user}")
    bot.model.script(*steps)
    bot.model.otherwise = calls("task_completed", result="That is all.")
    assert run(channels).startswith(mark)


@pytest.mark.parametrize("second", ["/deny {}", "/stop"])
def test_one_approved_write_of_two_is_told_and_is_not_done(channels, bot, site, second):
    bot.set(PLUGINS=site.publish(NOTES))
    bot.model.script(together(*(calls("demo_add", body={"text": text}) for text in "ab")))
    bot.model.otherwise = completes
    run(channels)
    codes = [code_in(text) for text in bot.inbox()]
    assert codes[0] in bot.ask("/task")
    bot.ask(f"/approve {codes[1]}")
    bot.ask(second.format(codes[0]))
    channels.work()
    assert bot.inbox()[-1].startswith("❌") and '{"ok": true}' in bot.inbox()[-1]


def test_stop_reaches_the_tools_that_code_calls(channels, bot, site):
    site.pages["/stop"] = lambda _: {"said": bot.ask("/stop")}
    bot.set(ALLOWED_HOSTS=site.host)
    bot.model.script(calls("run_python", code=f"for _ in range(4): http_get('{site.url}/stop')"))
    assert "It was stopped" in run(channels) and len(site.requests) == 1


@pytest.mark.parametrize("mode", ["native", "json"])
def test_a_task_keeps_its_goal_when_the_context_overflows(channels, bot, mode):
    bot.ask("Earlier talk " + "x" * 3_000)
    bot.set(TOOL_CALLING=mode)
    steps = [calls("run_python", code="'y' * 7000"), says("Thinking."), SUM]
    steps.append(calls("task_completed", result="42"))
    if mode == "json":
        actions = [c["tool_calls"][0]["function"] if "tool_calls" in c else c for c in steps]
        steps = [says(json.dumps(a)) if "name" in a else a for a in actions]
    seen = []

    def small_context(body):
        if len(prompt := json.dumps(body["messages"][1:])) > 3_000:
            return fails(400, code="context_length_exceeded")
        seen.append(prompt)
        return steps.pop(0)

    bot.model.otherwise = small_context
    assert run(channels, "Count the herons").startswith("✅")
    assert len(seen) == 4 and all("Count the herons" in prompt for prompt in seen)


def test_code_that_meets_an_approval_goes_on_from_there(channels, bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    code = (
        "gesture('nod')\n"
        "answers = [demo_add(body={'text': text}) for text in 'aab']\n"
        "print('finished', len(answers), answers[0])"
    )
    moves = bot.moves
    bot.model.script(calls("run_python", code=code), completes)
    run(channels)
    for _ in range(3):
        bot.ask(f"/approve {code_in(bot.inbox()[-1])}")
        channels.work()
    assert bot.inbox()[-1].startswith('✅ The task is done.\nfinished 3 {"ok": true}')
    assert [call.json["text"] for call in site.calls] == list("aab") and bot.moves == moves + 1
    assert len(bot.model.requests) == 2


def test_code_whose_call_is_denied_is_told_so(channels, bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    code = "try:\n  demo_add(body={'text': 'a'})\nexcept RuntimeError as e:\n  print('caught', e)"
    bot.model.script(calls("run_python", code=code))
    bot.model.otherwise = says("It was denied.")
    bot.ask(f"/deny {code_in(run(channels))}")
    channels.work()
    assert "caught demo_add: The owner denied it" in bot.inbox()[-1] and site.calls == []


def test_code_that_would_write_something_else_the_second_time_is_not_resumed(channels, bot, site):
    bot.set(PLUGINS=site.publish(NOTES))
    bot.model.script(calls("run_python", code="demo_add(body={'text': str(time.time())})"))
    bot.model.otherwise = says("I see.")
    bot.ask(f"/approve {code_in(run(channels))}")
    channels.work()
    assert "cannot be resumed" in bot.inbox()[-1] and len(site.calls) == 1


def test_a_result_that_claims_what_no_tool_did_is_refused(channels, bot):
    claims = [calls("task_completed", result=text) for text in ("I turned left.", "It is 2.")]
    bot.model.script(calls("run_python", code="1 + 1"), *claims)
    bot.ask("/task Turn left and add up")
    channels.work()
    assert "It is 2." in bot.inbox()[-1] and "no tool has done" in bot.model.last_prompt


def test_a_task_about_a_quoted_message_is_not_started_without_it(channels):
    channels.make_owner()
    channels.deliver(line.signed(sent := line.event("Bonjour", channels.user)))
    reply = channels.say("/task translate this", quotedMessageId=sent["message"]["id"])
    assert "cannot see a quoted message" in reply
    sent = send_file(channels, "a.txt", b"Bonjour")
    channels.say("/task translate this", quotedMessageId=sent["message"]["id"])
    assert sum("cannot see a quoted message" in each for each in channels.line.texts) == 1
