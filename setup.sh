#!/usr/bin/env bash
# Creates .venv and installs what is missing. start.sh and test.sh call it; `./setup.sh dev` adds the test tools.
set -euo pipefail
cd "$(dirname "$0")"
extra=${1:-}

# What Qt loads from the system, a font, and OpenMP for numba's threads.
libraries=(
  libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libfreetype6 libx11-6 libx11-xcb1 libzstd1
  libxkbcommon0 libxkbcommon-x11-0 libxcb1 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1
  libxcb-randr0 libxcb-render0 libxcb-render-util0 libxcb-shape0 libxcb-shm0 libxcb-sync1 libxcb-util1
  libxcb-xfixes0 libxcb-xkb1 fonts-dejavu-core fonts-inter libgomp1
)

# Does nothing on a system without apt. A package that another provides, under a newer name, counts as installed.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local present missing=() as_root=()
  present=$(dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Provides} \n' | grep '^ii' | tr ',\n' '  ')
  for package in "$@"; do
    [[ $present == *" $package "* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing system packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  if ! { "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"; } >&2; then
    echo "They could not be installed. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
}

# The commands work without these, so a user who cannot install them still gets that far.
install_packages "${libraries[@]}" || [[ -z $extra ]]
[[ -z $extra ]] || install_packages git

if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
  python=${PYTHON:-$(command -v python3.11 || command -v python3 || true)}
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "Blobwire needs Python 3.11 or later. Install it, or set PYTHON to its path." >&2
    exit 1
  fi
  "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$(basename "$(realpath "$python")")-venv"
  "$python" -m venv --clear .venv
fi

# Install again only when the dependencies change or the checkout moves.
stamp=.venv/installed-${extra:-app}
wanted="$PWD $(cksum <pyproject.toml)"
if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
  echo "Installing Blobwire's Python packages into .venv" >&2
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${extra:+[$extra]}" >&2
  tee "$stamp" >.venv/installed-app <<<"$wanted"
fi
