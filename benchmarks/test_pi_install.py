"""Runs the Pi's install script in a new Debian root, with the voice first and the camera first.

It needs root and debootstrap, and downloads a few gigabytes. What only Raspberry Pi OS has is
stood in for: two empty packages with the real ones' dependencies, and commands that do nothing.
"""

import hashlib
import os
import shutil
import subprocess

import pytest

from device.cache import cache_folder
from tests.support import ROOT, program

ONLY_ON_A_PI = {"python3-lgpio": "python3", "python3-picamera2": "python3-av, python3-numpy"}
HEAD = 'name = "desk"\nbroker = "mqtt://localhost"\ndriver = "simulated"\n'
TABLES = {"voice": '[ears]\n[voice]\nlanguages = ["en", "ja"]\n', "camera": "[eyes]\n"}
WORKS = """
import av, cv2, numpy
from pathlib import Path
from device import config
from device.eyes import sight
from device.voice import parts, detectors
from device.voice.engines import open_voices
from device.voice.sound import Sound
import soxr
senses = config.load(Path("robot.toml")).senses
parts.require_packages(senses)
hear, voices = parts.transcriber(senses, senses.ears, print), open_voices(senses, print)
for language, text in (("en", "What is the weather today?"), ("ja", "今日の天気を教えて")):
    sound = voices[language](text)
    samples = soxr.resample(numpy.frombuffer(sound.pcm, "int16"), sound.rate, 16_000)
    print(hear(Sound(samples.tobytes())).text)
print(numpy.__file__, cv2.resize(numpy.zeros((4, 4), "B"), (2, 2)).shape)
"""


def inside(root, script, check=True):
    """The caches and certificates of this computer are lent to it."""
    lent = {cache_folder(): "/home/root/.cache/kubifuri", "/dev": "/dev", "/proc": "/proc"}
    lent |= {each: each for each in ("/etc/ssl/certs", "/usr/local/share/ca-certificates")}
    mounts = "".join(
        f"mkdir -p {root}{to}; mount --rbind {at} {root}{to}; " for at, to in lent.items()
    )
    kept = {
        n: v
        for n, v in os.environ.items()
        if "CERT" in n or "CA_BUNDLE" in n or n.startswith("HF_")
    }
    environment = kept | {"HOME": "/home/root", "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/bin"}
    environment |= {"DEBIAN_FRONTEND": "noninteractive", "LANG": "C.UTF-8", "SCRIPT": script}
    command = ["unshare", "--mount", "sh", "-c", f'{mounts} chroot {root} sh -ec "$SCRIPT"']
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout[-300:] + done.stderr[-1_500:]
    return done.stdout


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    (root := tmp_path_factory.mktemp("debian")).chmod(0o755)
    start = [program("debootstrap"), "--variant=minbase", "--include=python3", "bookworm", root]
    subprocess.run(start, check=True, capture_output=True)
    shutil.copy("/etc/hosts", root / "etc")
    for name in ("sudo", "raspi-config", "systemctl", "loginctl"):
        (file := root / "usr/local/bin" / name).write_text(
            '#!/bin/sh\nexec "$@"' if name == "sudo" else "#!/bin/sh"
        )
        file.chmod(0o755)
    index = ""
    for name, needs in ONLY_ON_A_PI.items():
        about = (
            f"Package: {name}\nVersion: 1\nArchitecture: all\nDepends: {needs}\nDescription: none\n"
        )
        (folder := root / "srv" / name / "DEBIAN").mkdir(parents=True)
        (folder / "control").write_text(about)
        inside(root, f"dpkg-deb --build /srv/{name}")
        package = (root / "srv" / f"{name}.deb").read_bytes()
        index += f"{about}Filename: ./{name}.deb\nSize: {len(package)}\n"
        index += f"SHA256: {hashlib.sha256(package).hexdigest()}\n\n"
    (root / "srv/Packages").write_text(index)
    (root / "etc/apt/sources.list.d/pi.list").write_text("deb [trusted=yes] file:/srv ./")
    (root / "etc/systemd/system").mkdir(parents=True, exist_ok=True)
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("order", [("voice", "camera"), ("camera", "voice")], ids="-".join)
def test_the_install_script(debian, order):
    """The first order finds no OpenCV there. The second finds it, as a desktop image would."""
    shutil.rmtree(home := debian / "home/root/kubifuri", ignore_errors=True)
    shutil.copytree(ROOT / "device", home / "device")
    (home / "private.key").touch()
    for count in (1, 2):
        (home / "robot.toml").write_text(HEAD + "".join(TABLES[each] for each in order[:count]))
        inside(debian, "sh /home/root/kubifuri/device/install.sh")
    (home / "works.py").write_text(WORKS)
    print(said := inside(debian, "cd /home/root/kubifuri; .venv/bin/python works.py"))
    assert "weather" in said and "天気" in said and "/usr/lib/python3/dist-packages/numpy" in said
    unit = debian / "etc/systemd/system/kubifuri@root.service.d/sound.conf"
    assert "Environment=XDG_RUNTIME_DIR=/run/user/0" in unit.read_text()
