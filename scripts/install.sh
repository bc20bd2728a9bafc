#!/usr/bin/env bash
# Installs the backend into .venv and Label Studio into .venv-label-studio. Does nothing when both are current.
# Usage: install.sh [EXTRAS [with-launcher]], such as "[dev]". The second also puts label-studio-ml into .venv-launcher.
set -euo pipefail
cd "$(dirname "$0")/.."

python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
  echo "Python 3.11 or newer is needed; set PYTHON to one." >&2
  exit 1
}

install() {
  local environment=$1 stamp
  shift
  stamp=$environment/installed-$({ echo "$PWD $*"; cat pyproject.toml constraints.txt backend/launcher/requirements.txt; } | cksum | cut -d' ' -f1)
  [ -f "$stamp" ] && return
  echo "Installing into $environment" >&2
  [ -x "$environment/bin/pip" ] || "$python" -m venv "$environment"
  "$environment/bin/python" -m pip install "$@" >&2
  touch "$stamp"
}

# Label Studio pins its own versions of libraries that we share, so it lives apart. Both install at once.
{
  install .venv-label-studio label-studio==1.23.2
  [ -z "${2:-}" ] || install .venv-launcher --requirement backend/launcher/requirements.txt
} &
status=0
others=$!
install .venv --constraint constraints.txt --editable ".${1:-}" &
wait $! || status=$?
wait $others || status=$?
exit $status
