"""Lambda instances as real processes, which can be killed in the middle of anything.

As with SnapStart, each is a copy of one that has been primed. Or the soak would be all cold starts.
"""

import gc
import itertools
import multiprocessing
import os
import queue
import signal
import socket
import time
import traceback
from importlib import import_module

from lambda_function import handler
from lambda_function.coldstart import warming
from lambda_function.services import clients

FURTHER_MODULES = (
    *("PIL.Image", "PIL.JpegImagePlugin", "pillow_heif", "jsonschema"),
    "lambda_function.features.documents.indexing",
    "lambda_function.features.memory.index",
    "lambda_function.features.plugins.openapi",
)
HUNG_SECONDS = 300


class Instances:
    def __init__(self, count, environment, log):
        context, self._idle = multiprocessing.get_context("spawn"), queue.LifoQueue()
        ours, theirs = zip(*(context.Pipe() for _ in range(count)), strict=True)
        self._first = context.Process(target=_prime_and_copy, args=[theirs, environment, log])
        self._first.start()
        for pipe, other_end in zip(ours, theirs, strict=True):
            other_end.close()
            self._idle.put(pipe)

    def invoke(self, event, last_read=None):
        """Return the response, or None if the process was killed after its `last_read`."""
        pipe = self._idle.get(timeout=HUNG_SECONDS)
        pipe.send((event, last_read))
        assert pipe.poll(HUNG_SECONDS), "an invocation hung"
        response = pipe.recv()
        self._idle.put(pipe)
        if not response:
            time.sleep(0.2)  # For what its other threads had sent to arrive.
        return response

    def close(self):
        if self._first.is_alive() and os.getpgid(self._first.pid) == self._first.pid:
            os.killpg(self._first.pid, signal.SIGKILL)
        self._first.kill()
        self._first.join()


def _prime_and_copy(pipes, environment, log):
    os.setsid()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), stream)
    warming.prime()
    for name in FURTHER_MODULES:
        import_module(name)
    import_module("lambda_function.models.clients").model_connections()
    clients.aws("s3")
    import_module("lambda_function.services.http").shared_session(False)
    gc.freeze()
    running = {_copy(pipe): pipe for pipe in pipes}
    while running:
        process, status = os.wait()
        pipe = running.pop(process)
        if os.waitstatus_to_exitcode(status) == -signal.SIGKILL:
            pipe.send(None)
            running[_copy(pipe)] = pipe
        else:
            pipe.close()


def _copy(pipe):
    if process := os.fork():
        return process
    try:
        warming.reseed()
        _serve(pipe)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve(pipe):
    """Die after a read from the network: a call has then had its effect, and nobody knows it."""
    read = socket.socket.recv_into

    def read_or_die(*arguments):
        size = read(*arguments)
        if next(reads) == last_read:
            os.kill(os.getpid(), signal.SIGKILL)
        return size

    socket.socket.recv_into = read_or_die
    while True:
        event, last_read = pipe.recv()
        reads = itertools.count(1)
        response, last_read = handler(event, None), None
        pipe.send(response)
