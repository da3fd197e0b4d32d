"""What a drag from the palette carries."""

from PySide6.QtCore import QMimeData

LAYER_MIME_TYPE = "application/x-blobwire-layer"


def layer_mime(type_name: str) -> QMimeData:
    data = QMimeData()
    data.setData(LAYER_MIME_TYPE, type_name.encode())
    return data


def dragged_layer(data: QMimeData) -> str | None:
    return data.data(LAYER_MIME_TYPE).toStdString() if data.hasFormat(LAYER_MIME_TYPE) else None
