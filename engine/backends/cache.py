"""Where compiled kernels are kept."""

import os
from pathlib import Path

import platformdirs


def cache_root() -> Path:
    root = os.environ.get("BLOBWIRE_CACHE_DIR") or platformdirs.user_cache_dir("blobwire", appauthor=False)
    return Path(root) / "kernels"
