#!/usr/bin/env bash
# Install edgeweed in a venv that uses Raspberry Pi OS's own picamera2: deploy/pi/make_venv.sh .venv
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../service.sh
source "$(dirname "$0")/../service.sh"

[[ $# == 1 ]] || fail "name the venv's folder, such as: $0 .venv"
venv=$1
python3 -c "import picamera2" || fail "Python has no working picamera2; run: sudo apt install python3-picamera2"
python3 -m venv --system-site-packages "$venv"
# An older pip cannot compare the kernel's name, which some requirements depend on.
"$venv/bin/pip" install --upgrade pip
# The system's modules are compiled for its numpy, and do not load with the next major version.
numpy=$(python3 -c 'import numpy; print("numpy<%d" % (int(numpy.__version__.split(".")[0]) + 1))')
"$venv/bin/pip" install --only-binary :all: "${checkout}[gpio]" "$numpy"
"$venv/bin/python" -c "import cv2, picamera2; from gpiod import request_lines" ||
    fail "a package in $venv hides one that picamera2 needs; remove that folder, and run this again"
