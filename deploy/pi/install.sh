#!/usr/bin/env bash
# Install edgeweed as a service on 64-bit Raspberry Pi OS, Bookworm or later: sudo deploy/pi/install.sh [--preset owl]
# Run it again to upgrade. It keeps your config, and the system's picamera2.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../service.sh
source "$(dirname "$0")/../service.sh"

grep -qs "Raspberry Pi" /proc/device-tree/model || fail "this is not a Raspberry Pi; elsewhere, use pip install as in the README"
[[ $(dpkg --print-architecture) == arm64 ]] || fail "this system is 32-bit, which ONNX Runtime has no build for; flash the 64-bit Raspberry Pi OS"
# An active virtual environment, such as owl.py's, would otherwise lend its Python.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "this Raspberry Pi OS is older than Bookworm; flash a newer one"
need_root

apt-get update
apt-get install -y --no-install-recommends python3-venv python3-picamera2
stop_service
"$checkout/deploy/pi/make_venv.sh" "$venv"

# Raspberry Pi OS keeps a pin's level after its process has died, which would hold a valve open. This has the kernel let go.
options=/boot/firmware/cmdline.txt
for module in pinctrl_bcm2835 pinctrl_rp1; do
    if ! grep -q "$module.persist_gpio_outputs=" "$options"; then
        [[ -e $options.before-edgeweed ]] || cp "$options" "$options.before-edgeweed"
        sed -i "1s/[[:space:]]*\$/ $module.persist_gpio_outputs=n/" "$options"
        echo "Added $module.persist_gpio_outputs=n to $options. Restart before you spray."
    fi
done
install_service "$@"
