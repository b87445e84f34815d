#!/bin/sh
# Run on the Pi, as its ordinary user: installs the libraries and starts the robot at every boot.
set -eu
user=$(id -un)
cd "$(dirname "$0")/.."
[ "$PWD" = "/home/$user/kubifuri" ] || { echo "Move this folder to /home/$user/kubifuri." >&2; exit 1; }

chmod 600 private.key
sudo raspi-config nonint do_i2c 0
sudo apt-get update
sudo apt-get install -y python3-venv python3-dev python3-lgpio python3-libgpiod python3-numpy libportaudio2
if grep -Eq '^[[:space:]]*(\[[[:space:]]*eyes[[:space:]]*\]|eyes[[:space:]]*[.=])' robot.toml; then
    # Not pip's OpenCV, which would bring a numpy that apt's picamera2 cannot load.
    sudo apt-get install -y --no-install-recommends python3-opencv opencv-data python3-picamera2
fi
# System packages too, since lgpio comes from apt.
python3 -m venv --system-site-packages .venv
# apt's OpenCV and picamera2 load only with apt's numpy. The camera may be added at any time.
python3 -c 'import numpy; print("numpy==" + numpy.__version__)' >.venv/constraints.txt
export PIP_CONSTRAINT="$PWD/.venv/constraints.txt"
.venv/bin/pip install --quiet numpy
if [ "$(getconf LONG_BIT)" = 32 ]; then
    # A 32-bit system may run a 64-bit kernel, so pip's own test of the machine is not enough.
    sed -i 's/^transport = "awsiotsdk"/transport = "paho"/' robot.toml
    sed -i '/^awsiotsdk/d' device/requirements.txt
fi
.venv/bin/pip install -r device/requirements.txt
status=0
.venv/bin/python -m device install || status=$? # The head works without its other senses.

# The service uses this user's sound server, as `check` does. That must run with nobody logged in.
uid=$(id -u)
sudo loginctl enable-linger "$user"
sudo mkdir -p "/etc/systemd/system/kubifuri@$user.service.d"
printf '[Unit]\nWants=user@%s.service\nAfter=user@%s.service\n[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%s\n' \
    "$uid" "$uid" "$uid" | sudo tee "/etc/systemd/system/kubifuri@$user.service.d/sound.conf" >/dev/null
sudo cp device/kubifuri@.service /etc/systemd/system/
sudo systemctl daemon-reload
sudo systemctl enable "kubifuri@$user"
sudo systemctl restart "kubifuri@$user"
echo "Started. Watch it with: journalctl -fu kubifuri@$user"
[ "$status" = 0 ] || echo "The voice is not installed. Mend what is named above, and run this again." >&2
exit "$status"
