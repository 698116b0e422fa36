#!/bin/sh
# Make a virtual environment with pip in it, without root: make-venv.sh PYTHON FOLDER
set -eu
python=$1 folder=$2

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "trimtab needs Python 3.11 or newer; name one with PYTHON=")'
if "$python" -c 'import ensurepip' 2>/dev/null; then
    exec "$python" -m venv "$folder"
fi

# Debian and Ubuntu ship Python without pip, but their package of it can be unpacked by anyone.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial"
private="-qq -o Dir::State::Lists=$scratch/lists -o Dir::Cache=$scratch/cache"
# shellcheck disable=SC2086
(cd "$scratch" && apt-get $private update && apt-get $private download python3-pip-whl && dpkg --extract ./*.deb .) || {
    echo "$python has no pip to put into a virtual environment; install your system's python3-venv package" >&2
    exit 1
}
"$python" -m venv --without-pip "$folder"
wheel=$(echo "$scratch"/usr/share/python-wheels/pip-*.whl)
"$folder/bin/python" "$wheel/pip" install --quiet --no-index "$wheel"
