"""The import tricks depend on the libraries' insides. These fail when those change."""

import subprocess
import sys

DEFERRED = """
import gc
from lambda_function.coldstart.imports import importing_the_agent
with importing_the_agent():
    import lambda_function.conversation.agent.loop
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

def models(base):
    return {base}.union(*map(models, base.__subclasses__()))

unbuilt = [model for model in models(BaseModel) if model.model_config.get("defer_build")]
theirs = [model for model in unbuilt if model.__module__.startswith("langsmith")]
theirs = [model for model in theirs if not model.__pydantic_complete__]
assert len(theirs) > 50, len(theirs)
assert not [model for model in unbuilt if model.__module__.startswith(("langchain", "langgraph"))]
assert AIMessage.__pydantic_complete__ and ChatOpenAI.__pydantic_complete__
assert gc.isenabled() and gc.get_freeze_count()
"""


def test_langsmiths_models_are_left_unbuilt_and_those_that_we_use_are_not():
    done = subprocess.run([sys.executable, "-c", DEFERRED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
