"""Fetching a published file."""

from ...proto.errors import BlobwireError
from ..progress import Progress

TIMEOUT_SECONDS = 20


def download(url: str, limit: int, stage: str, progress: Progress) -> bytes:
    import http.client  # these load slowly, and few starts need them
    import urllib.request

    data = bytearray()
    progress(stage, 0, 0)
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            total = int(response.headers.get("Content-Length", 0))
            while chunk := response.read1(1 << 16):
                data += chunk
                if len(data) > limit:
                    raise BlobwireError(f"{url} is larger than it should be.")
                progress(stage, len(data), total)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise BlobwireError(f"Cannot download {url}: {getattr(error, 'reason', error)}.") from error
    return bytes(data)
