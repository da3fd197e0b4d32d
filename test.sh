#!/usr/bin/env bash
# Runs the tests, after installing whatever they lack. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
./setup.sh dev
exec .venv/bin/python -m pytest "$@"
