"""Strict reading of prototxt into messages, for training: the first mistake is an error with its place."""

from typing import TypeVar

from google.protobuf import text_format
from google.protobuf.message import Message

from .document import Document, SolverDocument
from .files import PathLike
from .messages import NetParameter, SolverParameter
from .net_document import NetDocument

M = TypeVar("M", bound=Message)


def read_net(path: PathLike) -> NetParameter:
    """A net file, upgraded. Fields that Caffe lacks are errors, since we could not honour them."""
    document = NetDocument.read(path)
    document.raise_errors(path)
    return document.message


def read_solver(path: PathLike) -> SolverParameter:
    """A solver file, upgraded, and as strictly as `read_net`."""
    document = SolverDocument.read(path)
    document.raise_errors(path)
    return document.message


def parse(text: str, message_class: type[M]) -> M:
    """The message that `text` gives, with no upgrade."""

    class Text(Document[M]):
        kind = message_class

    document = Text(text)
    document.raise_errors()
    return document.written


def format_message(message: Message) -> str:
    return text_format.MessageToString(message, as_utf8=True)
