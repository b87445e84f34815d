import re
import subprocess
import sys
from pathlib import Path

import pytest

from lambda_function.core import version
from tests.commands import Workbench
from tests.fakes.model import calls, says
from tests.support import ROOT

pytestmark = pytest.mark.slow

UV = Path(sys.executable).with_name("uv")


def install(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run([UV, "pip", "install", "-q", "-p", folder, *requirements], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job_from_another_folder(
    tmp_path, outside_settings, fake_model, source
):
    requirement = f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([UV, "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
        [requirement] = tmp_path.glob("*.whl")
    programs = install(tmp_path / "venv", requirement)
    owner = Workbench(tmp_path, outside_settings, programs / "kubifuri")
    assert owner.run("init").returncode == 0 and (tmp_path / "slack-manifest.json").exists()
    if source == "wheel":
        assert version.describe() in owner.run("--version").stdout
    assert not [name for name in ("cv2", "xllamacpp") if any(tmp_path.glob(f"venv/lib/*/*/{name}"))]
    if source == "wheel":  # With no way to install the camera's library, all else works.
        done = owner.run("ask", "look left", PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))
        assert "looking to the left" in done.stdout and "no camera this time" in done.stderr
    gather = (
        "import pathlib as p, kubifuri.project as w; w.gather_for_building(p.Path(), p.Path('-'))"
    )
    (context := tmp_path / "context").mkdir()
    subprocess.run([programs / "python", "-c", gather], cwd=context, check=True)
    copied = re.findall(r"(?m)^COPY (.*) \S+$", (context / "Dockerfile").read_text())
    assert all((context / name).exists() for name in " ".join(copied).split())
    page = (ROOT / "docs" / "guides" / "own-tool.md").read_text()
    (tmp_path / "plugins" / "mine.py").write_text(re.search("(?s)```python\n(.*?)```", page)[1])
    (tmp_path / ".env").write_text(re.search("(?s)```ini\n(.*?)```", page)[1])
    tools = calls("search", query="q"), calls("look", direction="up"), calls("take_photo")
    fake_model.script(*tools, calls("days_until", day="2099-01-01"), says("All."))
    body = owner.ask("Take a photo, and count the days until 2099")
    assert [step["ok"] for step in body["steps"]] == [True] * 4


def test_the_pi_needs_only_its_own_requirements(tmp_path):
    programs = install(tmp_path / "venv", "-r", ROOT / "device" / "requirements.txt")
    (tmp_path / "device").symlink_to(ROOT / "device")
    script = "import device.__main__, device.transports.aws, device.transports.paho"
    libraries = "import pantilthat, smbus2, adafruit_pca9685, adafruit_extended_bus, gpiozero"
    done = subprocess.run(
        [programs / "python", "-c", f"{script}; {libraries}"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
