#!/bin/sh
# Builds an sdist, and a wheel from that, then uses the wheel in a new environment elsewhere.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/venv"
bin="$work/venv/bin"
"$bin/pip" install --quiet --disable-pip-version-check build
"$bin/python" -m build --outdir "$work/dist" . >"$work/build.log" 2>&1 || { tail -n 40 "$work/build.log"; exit 1; }
"$bin/pip" install --quiet --disable-pip-version-check "$work"/dist/*.whl

cd "$work"
printf 'id,name\n1,a\n2,b\n' >t.csv
for name in t.orc t.parquet t.txt t.seq; do
    "$bin/colstore" convert t.csv "$name"
    "$bin/colstore" diff t.csv "$name"
done
"$bin/colstore" sql --table t=t.orc -e 'SELECT sum(id) + 39 FROM t' | grep 42
echo "The wheel works outside the checkout."
