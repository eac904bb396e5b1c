# shellcheck shell=bash
# What the install scripts share. They source this.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=/opt/edgeweed
home=/var/lib/edgeweed

fail() {
    echo "error: $1" >&2
    exit 2
}

need_root() {
    [[ $(id -u) == 0 ]] || fail "this needs root; run it with sudo"
}

stop_service() {
    if systemctl is-active --quiet edgeweed; then
        echo "Stopping the running service."
        systemctl stop edgeweed
    fi
}

# The user, the config, the udev rules and the unit. Any arguments are for `edgeweed init`.
install_service() {
    id edgeweed >/dev/null 2>&1 || useradd --system --user-group --home-dir "$home" --shell /usr/sbin/nologin edgeweed
    groupadd --system --force render
    groupadd --system --force gpio
    usermod --append --groups dialout,video,render,gpio edgeweed
    install -d -o edgeweed -g edgeweed "$home"
    [[ -e $home/robot.toml ]] || runuser -u edgeweed -- "$venv/bin/edgeweed" init "$@" "$home/robot.toml"
    [[ -e /etc/udev/rules.d/70-edgeweed.rules ]] || install -m 644 "$checkout/deploy/udev/70-edgeweed.rules" /etc/udev/rules.d/
    install -m 644 "$checkout/deploy/systemd/edgeweed.service" /etc/systemd/system/
    ln -sf "$venv/bin/edgeweed" /usr/local/bin/edgeweed
    udevadm control --reload
    udevadm trigger --subsystem-match=tty --subsystem-match=video4linux --subsystem-match=gpio
    systemctl daemon-reload

    cat <<NEXT
Installed. The service is not running. Next:
  sudoedit $home/robot.toml
  sudo -u edgeweed edgeweed calibrate $home/robot.toml
  sudo -u edgeweed edgeweed doctor $home/robot.toml    # on a GPU, this also builds the engines
  sudo systemctl enable --now edgeweed
NEXT
}
