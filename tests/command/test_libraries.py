"""The libraries that the local stack installs at first use."""

import tomllib

import pytest

from device.voice import packages
from kubifuri import libraries
from kubifuri.errors import CommandError
from kubifuri.model.served import Served
from tests.support import ROOT


def test_the_extra_has_them_all_so_that_no_test_installs_one():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = [pin for file in libraries.FOLDER.iterdir() for pin in file.read_text().split()]
    assert sorted(pins) == project["optional-dependencies"]["local"]
    assert packages.missing(libraries.PURPOSES, libraries.FOLDER) == []


def test_a_model_whose_libraries_cannot_be_installed_says_so(tmp_path, monkeypatch):
    (tmp_path / "model.txt").write_text("xllamacpp==0.0.0")
    monkeypatch.setattr(libraries, "FOLDER", tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    served, told = Served(["none.gguf"], "chat", tmp_path / "log"), []
    served.tell = told.append
    with pytest.raises(CommandError, match="pip could not install xllamacpp"):
        served.start()
    assert told == ["Installing the libraries of the embedded model. This happens once."]
