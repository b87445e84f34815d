"""Ten small tasks on the embedded model, checked by their answers."""

import re
import threading
import time

from tests.commands import Workbench

PATIENCE_SECONDS = 300  # Left alone, a task that goes in circles can take over an hour.
TASKS = {
    "円周率の計算をして10桁を表示する": r"3\.141592653[56]",
    "What is the sum of the squares of 1 to 100?": r"\b338,?350\b",
    "Compute the factorial of 15.": r"\b1,?307,?674,?368,?000\b",
    "How many prime numbers are there below 1000?": r"\b168\b",
    "Find the greatest common divisor of 3528 and 3780.": r"\b252\b",
    "How many days are there from 2024-02-01 to 2025-03-15?": r"\b408\b",
    "Count the letters s in the word possessionlessness.": r"\b(8|eight)\b",
    "Build a tool that turns Celsius into Fahrenheit, and use it on 37.": r"98\.6",
    "2の50乗を計算して": r"1,?125,?899,?906,?842,?624",
    "請計算 12345 乘以 6789": r"83,?810,?205",
}


def run_task(bench, goal, session):
    stop = threading.Timer(PATIENCE_SECONDS, bench.ask, ["/stop", "--session", session])
    stop.start()
    try:
        return bench.run("task", goal, "--session", session)
    finally:
        stop.cancel()


def test_tasks_on_the_embedded_model(tmp_path, almanac):
    bench, right, wrongly_done = Workbench(tmp_path, almanac.settings), 0, 0
    with bench.serve("--no-head"):
        for number, (goal, answer) in enumerate(TASKS.items()):
            started = time.monotonic()
            done = run_task(bench, goal, number)
            assert done.stdout, done.stderr
            result = done.stdout.partition("\n\n")[0]  # Without the list of what ran.
            is_right = done.returncode == 0 and bool(re.search(answer, result))
            right += is_right
            wrongly_done += done.returncode == 0 and not is_right
            mark = "right" if is_right else "not done" if done.returncode else "wrong"
            print(f"\n{mark}, {time.monotonic() - started:.0f} s: {goal}\n{done.stdout}")
    print(f"tasks: {right} of {len(TASKS)} right; {wrongly_done} ended with a wrong answer")
    assert right >= 4 and wrongly_done <= 3
