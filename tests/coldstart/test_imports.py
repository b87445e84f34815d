import subprocess
import sys

FROZEN = """
import gc
from lambda_function.coldstart.imports import importing_the_agent
with importing_the_agent():
    assert not gc.isenabled()
    import lambda_function.conversation.agent
assert gc.isenabled() and gc.get_freeze_count()
"""


def test_the_collector_rests_during_the_imports_and_then_runs_again():
    done = subprocess.run([sys.executable, "-c", FROZEN], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
