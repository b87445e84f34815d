"""Real robots on the local stack, as far as no network is needed."""

import pytest

from device import config as configuration
from kubifuri.errors import CommandError
from kubifuri.robots.home import LanRobots
from kubifuri.stack.robots import robot_settings


@pytest.mark.slow
def test_the_simulated_robot_never_stands_in_for_a_real_one(bench):
    done = bench.run("chat", stdin="look left", ROBOT_NAME="mypi")
    assert "it is offline, so the head has not moved" in done.stdout
    assert "mypi is a real robot" in done.stderr and "head:" not in done.stdout


def test_adding_adds_and_the_last_is_the_default(tmp_path):
    home = LanRobots(tmp_path)
    assert robot_settings({}, tmp_path, False, False)["ROBOT_NAMES"] == "simulated"
    for name in ("b", "a"):
        home.add(name, tmp_path / name, "gpio", "brain.local:8884" * (name == "b") or "10.0.0.2")
    assert robot_settings({}, tmp_path, False, True) == {"ROBOT_NAME": "a", "ROBOT_NAMES": "b,a"}
    assert configuration.load(tmp_path / "a" / "robot.toml").broker == "mqtts://10.0.0.2:8884"
    home.remove("a")
    assert robot_settings({}, tmp_path, True, True) == {
        "ROBOT_NAME": "b",
        "ROBOT_NAMES": "simulated,b",
    }


@pytest.mark.parametrize(
    ("name", "host", "why"),
    [
        ("first", "h", "first exists"),
        ("simulated", "h", "name of the simulated robot"),
        ("a/b", "h", "1 to 64 letters"),
        ("pi", 'h"\nx', "--host must look like"),
        ("pi", "h:1", "other robots use port 8883"),
    ],
)
def test_a_robot_that_cannot_be_added_leaves_nothing(tmp_path, name, host, why):
    (home := LanRobots(tmp_path)).add("first", tmp_path / "first", "gpio", "h")
    with pytest.raises(CommandError, match=why):
        home.add(name, tmp_path / "new", "gpio", host)
    assert [*home.robots()] == ["first"] and not (tmp_path / "new").exists()
