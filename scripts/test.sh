#!/usr/bin/env bash
# Installs what the tests need, then lints, type-checks and tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
command -v pgrep >/dev/null || missing+=(procps)
command -v ffmpeg >/dev/null || missing+=(ffmpeg)
command -v "${CHROMIUM:-chromium}" >/dev/null || missing+=(chromium)
command -v redis-server >/dev/null || missing+=(redis-server)
compgen -G "/usr/lib/postgresql/*/bin/initdb" >/dev/null || missing+=(postgresql)
if [ ${#missing[@]} -gt 0 ]; then
  command -v apt-get >/dev/null || { echo "Install ${missing[*]}, then run this again." >&2; exit 1; }
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
fi
scripts/install.sh "[dev]" with-launcher

.venv/bin/ruff check
.venv/bin/ruff format --check
if [ $# -gt 0 ]; then
  .venv/bin/mypy
  exec .venv/bin/pytest "$@"
fi

# The browser tests spend much of their time waiting, so everything else runs in their pauses.
log=$(mktemp)
trap 'rm -f "$log"' EXIT
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 nice sh -c '.venv/bin/mypy && .venv/bin/pytest --ignore tests/browser' >"$log" 2>&1 &
status=0
.venv/bin/pytest tests/browser -p no:cacheprovider || status=$?
wait $! || status=$?
cat "$log"
exit $status
