"""Runs a module, and ends it when the parent goes, even by `kill -9`.

Standard input is a pipe that only the parent holds open.
"""

import os
import runpy
import signal
import sys
import threading


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.killpg(0, signal.SIGKILL)  # With its own children: it leads their process group.


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.argv = sys.argv[1:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
