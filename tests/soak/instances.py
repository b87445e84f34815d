"""Lambda instances as real processes, which can be killed in the middle of anything."""

import multiprocessing
import os
import queue
import time

from lambda_function import handler

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        __name__,
        "lambda_function.conversation.agent.loop",
        "lambda_function.delivery.worker",
        "langchain_openai",
    ]
)


def serve(pipe, environment):
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    while True:
        pipe.send(handler(pipe.recv(), None))


class Instances:
    def __init__(self, count, environment):
        self._environment, self._idle, self.kills = environment, queue.Queue(), 0
        for _ in range(count):
            self._start()

    def _start(self):
        ours, theirs = FORKS.Pipe()
        process = FORKS.Process(target=serve, args=[theirs, self._environment], daemon=True)
        process.start()
        self._idle.put((process, ours))

    def invoke(self, event, kill_after=None):
        """The response, or None if the process was killed first."""
        process, pipe = self._idle.get()
        pipe.send(event)
        if pipe.poll(kill_after or 120):
            response = pipe.recv()
            self._idle.put((process, pipe))
            return response
        assert kill_after, "an invocation hung"
        process.kill()
        process.join()
        self.kills += 1
        self._start()
        time.sleep(0.1)  # For what it had already sent to arrive.
        return None

    def close(self):
        while not self._idle.empty():
            process, _pipe = self._idle.get()
            process.kill()
            process.join()
