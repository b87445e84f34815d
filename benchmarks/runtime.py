"""Stands in for Lambda's runtime: reads events, and writes what each cost to standard error."""

import json
import os
import sys
import time
from functools import reduce
from importlib import import_module


def run_hooks(hooks):
    for function, args, kwargs in hooks:
        function(*args, **kwargs)


def peak_kib():
    """Not `getrusage`, which counts what the parent had when it forked."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


handler, restore = import_module(sys.argv[1]).handler, []
for trick in os.environ.get("WITHOUT", "").split():
    *path, name = trick.split(".")
    setattr(reduce(getattr, path, sys.modules["lambda_function.coldstart.imports"]), name, bool)
if os.environ.get("AWS_LAMBDA_INITIALIZATION_TYPE") == "snap-start":
    import snapshot_restore_py

    run_hooks(reversed(snapshot_restore_py.get_before_snapshot()))
    restore = snapshot_restore_py.get_after_restore()
for line in sys.stdin:
    cpu, wall = time.process_time(), time.monotonic()
    run_hooks(restore)  # The first caller waits for these.
    restore, response = [], handler(json.loads(line), None)
    cost = {"cpu": time.process_time() - cpu, "wall": time.monotonic() - wall}
    cost |= {"since_start": time.process_time(), "kib": peak_kib()}
    print(json.dumps(response | cost), file=sys.stderr, flush=True)
