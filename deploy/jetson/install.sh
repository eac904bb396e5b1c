#!/usr/bin/env bash
# Install edgeweed as a service on JetPack 6.1 or later: sudo deploy/jetson/install.sh [--preset jetson]
# Run it again to upgrade. It keeps your config, and the system's TensorRT and OpenCV.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../service.sh
source "$(dirname "$0")/../service.sh"

[[ $(uname -r) == *tegra* ]] || fail "this is not a Jetson; elsewhere, use pip install as in the README"
need_root
release=$(sed -n '1s/^# R\([0-9]*\).*/\1/p' /etc/nv_tegra_release 2>/dev/null || true)
((${release:-0} >= 36)) || fail "this JetPack is older than 6; flash JetPack 6.1 or later"
for module in tensorrt cv2; do
    python3 -c "import $module" 2>/dev/null || fail "Python has no $module; run: sudo apt install nvidia-jetpack"
done

apt-get update
apt-get install -y --no-install-recommends python3-venv
stop_service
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

install_service "$@"
