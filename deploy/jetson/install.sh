#!/usr/bin/env bash
# Install edgeweed as a service on JetPack 6.1 or later: sudo deploy/jetson/install.sh
# Run it again to upgrade. It keeps your config, and the system's TensorRT and OpenCV.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/../.." && pwd)
venv=/opt/edgeweed
home=/var/lib/edgeweed

fail() {
    echo "error: $1" >&2
    exit 2
}

[[ $(uname -r) == *tegra* ]] || fail "this is not a Jetson; elsewhere, use pip install as in the README"
[[ $(id -u) == 0 ]] || fail "this needs root; run it with sudo"
release=$(sed -n '1s/^# R\([0-9]*\).*/\1/p' /etc/nv_tegra_release 2>/dev/null || true)
((${release:-0} >= 36)) || fail "this JetPack is older than 6; flash JetPack 6.1 or later"
for module in tensorrt cv2; do
    python3 -c "import $module" 2>/dev/null || fail "Python has no $module; run: sudo apt install nvidia-jetpack"
done

apt-get update
apt-get install -y --no-install-recommends python3-venv
if systemctl is-active --quiet edgeweed; then
    echo "Stopping the running service."
    systemctl stop edgeweed
fi
python3 -m venv --system-site-packages "$venv"
# An older pip cannot compare the kernel's name, which is how it knows to leave OpenCV alone and to keep numpy 1.
"$venv/bin/pip" install --upgrade pip
"$venv/bin/pip" install --only-binary :all: "$checkout"
"$venv/bin/python" - <<'CHECK' || fail "the system's OpenCV or TensorRT is hidden by another; remove it with pip"
import sys

import cv2
import tensorrt

sys.exit(any(module.__file__.startswith(sys.prefix) for module in (cv2, tensorrt)))
CHECK

id edgeweed >/dev/null 2>&1 || useradd --system --user-group --home-dir "$home" --shell /usr/sbin/nologin edgeweed
groupadd --system --force render
usermod --append --groups dialout,video,render edgeweed
install -d -o edgeweed -g edgeweed "$home"
[[ -e $home/robot.toml ]] || runuser -u edgeweed -- "$venv/bin/edgeweed" init "$home/robot.toml"
[[ -e /etc/udev/rules.d/70-edgeweed.rules ]] || install -m 644 "$checkout/deploy/udev/70-edgeweed.rules" /etc/udev/rules.d/
install -m 644 "$checkout/deploy/systemd/edgeweed.service" /etc/systemd/system/
ln -sf "$venv/bin/edgeweed" /usr/local/bin/edgeweed
udevadm control --reload
udevadm trigger --subsystem-match=tty --subsystem-match=video4linux
systemctl daemon-reload

cat <<NEXT
Installed. The service is not running. Next:
  sudoedit $home/robot.toml
  sudo -u edgeweed edgeweed doctor $home/robot.toml    # this also builds the engines
  sudo systemctl enable --now edgeweed
NEXT
