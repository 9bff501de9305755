#!/bin/sh
# Says which of the tools that a build needs is missing. The argument is the Python to use.
python=$1
fail() { echo "colstore needs $1" >&2; exit 1; }

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "Python 3.11 or later, and '$python' is missing or older. Install one, then run make with PYTHON=/path/to/python."
"$python" -c 'import ensurepip, venv' 2>/dev/null ||
    fail "Python's venv module. On Debian or Ubuntu: apt install python3-venv."
compiler=${CC:-$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("CC"))')}
command -v "${compiler%% *}" >/dev/null ||
    fail "a C compiler, and '${compiler%% *}' is missing. Install GCC or Clang, or name yours in CC."
[ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
    fail "Python's C headers. On Debian or Ubuntu: apt install python3-dev."
