"""The JSON files that are Blobwire's own. Each carries its format's version."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..proto import files
from ..proto.errors import BlobwireError

_MOST_BYTES = 64 << 20


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    files.write_bytes(path, json_bytes(version, content))


def json_bytes(version: int, content: Mapping[str, Any]) -> bytes:
    return (json.dumps({"format": version, **content}, indent=1) + "\n").encode()


def read_json(path: Path, version: int, what: str, **required: type) -> dict[str, Any]:
    """The content, without the version, which may be at most `version`. It must have the `required` keys."""
    try:
        content = json.loads(files.read_bytes(path, what, _MOST_BYTES))
        is_newer = (found := content.pop("format")) > version
        if not is_newer and not all(isinstance(content[key], kind) for key, kind in required.items()):
            raise TypeError
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BlobwireError(f"The {what} {path} is damaged. Repair it, or delete it to go on without it.") from error
    if is_newer:
        raise BlobwireError(f"The {what} {path} was written by a newer Blobwire (format {found}).")
    return dict(content)
