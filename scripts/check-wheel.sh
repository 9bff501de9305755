#!/bin/sh
# Uses a wheel in a new environment outside the checkout, with no compiler on the PATH.
# The arguments are the Python to use and the wheel.
set -eu
checkout=$PWD
wheel=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$1" -m venv "$work/venv"
(
    cd "$work"
    unset CC PYTHONPATH
    PATH=$work/venv/bin
    pip install --quiet --disable-pip-version-check "$wheel"
    colstore --version
    python "$checkout/scripts/check_installed.py"
    pip install --quiet --disable-pip-version-check "$wheel[demo]"
    python "$checkout/examples/flights.py"
)
echo "$2 works without a compiler."
