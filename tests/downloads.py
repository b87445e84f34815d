"""Fetches the models that slow tests read, since a test itself may reach only loopback."""

from huggingface_hub import hf_hub_download

from workbench.model.convert import SOURCE_FILES
from workbench.model.embedded import SECOND_CHOICE

TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

if __name__ == "__main__":
    for model in (TINY_MODEL, SECOND_CHOICE):
        for name in SOURCE_FILES:
            hf_hub_download(model, name)
