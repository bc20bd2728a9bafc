#!/usr/bin/env bash
# Installs everything, starts Label Studio and the backend on this machine, and pre-annotates the given videos.
# Usage: quickstart.sh [--ontology O] [VIDEO or DIR ...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/install.sh"
exec "$root/.venv/bin/python" "$root/scripts/quickstart.py" "$@"
