"""The child process that runs llama.cpp's OpenAI-compatible server."""

import os
import sys
import threading

import xllamacpp

CONTEXT_TOKENS = 8192
REPLY_TOKENS = 768
EMBEDDED_TOKENS = 512
DESCRIPTION_TOKENS = 100
LEAST_REUSED_TOKENS = 24


def main(path: str, purpose: str = "chat", prefixes: str = "", projector: str = "") -> None:
    """Serve a model for `chat`, `embedding` or `vision`, saving prompts in `prefixes`."""
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.ui = False
    params.warmup = False  # A request is waiting already, and would do the same work again.
    if (cores := os.cpu_count() or 1) <= 4:  # llama.cpp would leave half of a small machine idle.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
    if purpose == "embedding":
        params.embedding = True
        params.fit_params = False  # It fits any device, and finding out would load it twice.
        params.n_ctx = params.n_batch = params.n_ubatch = EMBEDDED_TOKENS
        params.cache_ram_mib = 0
    elif purpose == "vision":
        params.mmproj.path = projector
        params.n_ctx, params.n_predict, params.n_parallel = 2048, DESCRIPTION_TOKENS, 1
        params.sampling.temp = params.cache_ram_mib = 0
    else:
        params.n_ctx, params.n_predict, params.n_parallel = CONTEXT_TOKENS, REPLY_TOKENS, 1
        params.sampling.temp = 0  # A small model chooses tools best when it does not gamble.
        params.enable_reasoning = 0
        params.default_template_kwargs = {"enable_thinking": "false"}
        params.cache_ram_mib = 2048
        # When old turns drop out, the rest is not reread.
        params.n_cache_reuse = LEAST_REUSED_TOKENS
        params.slot_save_path = prefixes and prefixes + os.sep
    server = xllamacpp.Server(params)
    print(f"\nServing at {server.listening_address}\n")
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
