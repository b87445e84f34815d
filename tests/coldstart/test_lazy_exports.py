import json
import subprocess
import sys
from importlib import import_module

import pytest

from lambda_function.coldstart import lazy_exports

WITH_A_SUBMODULES_NAME = [
    "from .two import B, B as two",
    "from gathered import two\nfrom .two import B",
]
NAMES = """
import json, sys
from importlib import import_module
from lambda_function.coldstart import lazy_exports
lazy_exports.install()
packages = [import_module(name) for name in sorted(lazy_exports.PACKAGES)]
assert all("__getattr__" in vars(package) for package in packages)
print(json.dumps({p.__name__: {n: repr(getattr(p, n)) for n in p.__all__} for p in packages}))
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    def make(source):
        (tmp_path / "gathered").mkdir()
        for name, text in {"__init__": source, "one": "A = 1", "two": "B = 2"}.items():
            (tmp_path / "gathered" / f"{name}.py").write_text(text)
        return import_module("gathered")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(lazy_exports, "PACKAGES", {"gathered"})
    lazy_exports.install()
    yield make
    for name in ("gathered", "gathered.one", "gathered.two"):
        sys.modules.pop(name, None)


def test_a_module_is_imported_when_its_name_is_asked_for(package):
    gathered = package('"""Doc."""\nfrom .one import A as FIRST\nfrom gathered.two import B')
    assert gathered.FIRST == 1 and "gathered.two" not in sys.modules
    assert gathered.two.B == gathered.B == 2 and not hasattr(gathered, "A")


@pytest.mark.parametrize("more", ["from .two import *", "B = A + 1", *WITH_A_SUBMODULES_NAME])
def test_a_package_that_does_more_than_gather_is_run_as_it_is(package, more):
    assert vars(package(f"from .one import A\n{more}")).items() >= {"A": 1, "B": 2}.items()


@pytest.mark.slow
def test_every_name_of_the_real_packages_can_still_be_had():
    found = json.loads(subprocess.check_output([sys.executable, "-c", NAMES]))
    assert sum(map(len, found.values())) > 500
    assert found["langchain_openai"]["ChatOpenAI"].endswith("chat_models.base.ChatOpenAI'>")
