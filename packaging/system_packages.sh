#!/bin/sh
# Installs what the build needs from the system or, without the rights to, names the one command that does.
set -eu
python=$1

"$python" -c 'import platform, sys; sys.exit(sys.version_info < (3, 10) or platform.machine() != "x86_64" or sys.platform != "linux")' || {
    echo "The ROS 2 wheels need Linux on x86_64 and Python 3.10 or later. Elsewhere, build with colcon: see docs/install.md." >&2
    exit 1
}

python_package=$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
holds() { "$python" -c "$1" 2>/dev/null; }
missing=""
command -v g++ >/dev/null || missing="$missing g++"
holds 'import ensurepip' || missing="$missing $python_package-venv"
holds 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")' || missing="$missing $python_package-dev"
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y $missing
else
    echo "Some system packages are missing. On Debian or Ubuntu, run this and try again:" >&2
    echo "    sudo apt-get install$missing" >&2
    exit 1
fi
