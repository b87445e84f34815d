"""The child process that runs llama.cpp's OpenAI-compatible server."""

import os
import sys
import threading

import xllamacpp

CONTEXT_TOKENS = 8192
REPLY_TOKENS = 768


def main(path: str) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.n_ctx = CONTEXT_TOKENS
    params.n_predict = REPLY_TOKENS
    params.sampling.temp = 0  # A small model chooses tools best when it does not gamble.
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.ui = False
    params.cache_ram_mib = 2048
    if (cores := os.cpu_count() or 1) <= 4:  # llama.cpp would leave half of a small machine idle.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    server = xllamacpp.Server(params)
    print(f"\nServing at {server.listening_address}\n")
    threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1])
