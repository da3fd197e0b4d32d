#!/usr/bin/env bash
# Opens Blobwire, after installing whatever it lacks. Arguments go to the `blobwire` command.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
"$root/setup.sh"
exec "$root/.venv/bin/blobwire" "$@"
