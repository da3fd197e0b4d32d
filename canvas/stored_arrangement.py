"""An arrangement as the JSON that is saved beside a net."""

import math
from collections import Counter
from typing import Any

from ..proto.errors import BlobwireError
from ..proto.net_document import NetDocument
from .arrangement import Arrangement, Group
from .geometry import Direction

FORMAT_VERSION = 1
_FARTHEST = 1e7


def to_json(arrangement: Arrangement, net: NetDocument) -> dict[str, Any]:
    keys = _stored_keys(net)
    return {
        "version": FORMAT_VERSION,
        "direction": arrangement.direction.value,
        "automatic": arrangement.automatic,
        "positions": {keys[key]: list(point) for key, point in arrangement.positions.items() if key in keys},
        "groups": [
            {"name": group.name, "layers": [keys[key] for key in keys if key in group.layers], "folded": group.folded}
            for group in arrangement.groups
        ],
    }


def from_json(stored: Any, net: NetDocument) -> Arrangement:
    """Read what `to_json` gave. The net may have been edited elsewhere since, so unknown layers are passed over."""
    ids = {name: key for key, name in _stored_keys(net).items()}
    try:
        if stored["version"] > FORMAT_VERSION:
            raise BlobwireError(f"The node positions are in format {stored['version']}, from a newer Blobwire.")
        positions = {ids[name]: (float(x), float(y)) for name, (x, y) in stored["positions"].items() if name in ids}
        groups = tuple(
            Group(str(group["name"]), frozenset(ids[name] for name in group["layers"] if name in ids), group["folded"])
            for group in stored["groups"]
        )
        if not all(math.hypot(*point) < _FARTHEST for point in positions.values()):
            raise ValueError
        return Arrangement(positions, Direction(stored["direction"]), groups, bool(stored["automatic"]))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise BlobwireError("The file of node positions is damaged.") from None


def _stored_keys(net: NetDocument) -> dict[int, str]:
    """Identities last only while a net is open, so a file names layers, and numbers those that share a name."""
    seen: Counter[str] = Counter()
    keys = {}
    for key, layer, _ in net.layers:
        seen[layer.name] += 1
        keys[key] = layer.name if seen[layer.name] == 1 else f"{layer.name}#{seen[layer.name]}"
    return keys
