"""Single values in prototxt: from what is written to Python values of a field's type, and back."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from .errors import BlobwireError
from .syntax import cited, excerpt
from .tokens import STRING, TOKEN

Scalar = bool | int | float | str

PATH_FIELDS = frozenset(
    ("source", "mean_file", "root_folder", "file_name", "net", "train_net", "test_net", "snapshot_prefix", "weights")
)

_INTEGER = re.compile(r"-?(?:(?P<hex>0[xX][0-9a-fA-F]{1,32})|(?P<octal>0[0-7]{0,32})|[1-9][0-9]{0,32})")
_FLOAT = re.compile(r"-?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?(?=f?$)|inf(?:inity)?$|nan$)")
_BOOLEANS = {"true": True, "True": True, "t": True, "1": True, "false": False, "False": False, "f": False, "0": False}
_RANGES: dict[int, range] = {
    FieldDescriptor.TYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.TYPE_UINT32: range(2**32),
    FieldDescriptor.TYPE_INT64: range(-(2**63), 2**63),
}
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|(.?))", re.DOTALL)
_ESCAPED = dict(zip(b"abfnrtv\\?'\"", b"\a\b\f\n\r\t\v\\?'\"", strict=True))
_ESCAPES_IN_PATHS = re.compile(r"\\[\\'\"]|\\[3][0-7]{2}(?:\\2[0-7]{2})+")
_QUOTING = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("\r"): "\\r", 0: "\\000"}


class Raw(str):
    """A value that is written into the file exactly as it stands, for fields that the schema lacks."""


class BadValue(BlobwireError):
    """A value that does not suit its field. `instead` is what was probably meant, as it would be written."""

    def __init__(self, message: str, instead: str | None = None) -> None:
        super().__init__(message)
        self.instead = instead


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The choice that `word` is probably a misspelling of."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:80].lower(), by_lower, 1, cutoff)
    return by_lower[matches[0]] if matches else None


def read_value(field: FieldDescriptor, written: str) -> Any:
    """The value of `written` for a scalar field; enums give their number. Raises BadValue."""
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        return _read_string(field, written)
    try:
        return _read_word(field, written)
    except BadValue as error:
        if error.instead is None and STRING.fullmatch(written):
            try:
                _read_word(field, written[1:-1])
                error.instead = written[1:-1]
            except BadValue as unquoted:
                error.instead = unquoted.instead
        raise


def _read_word(field: FieldDescriptor, written: str) -> Scalar:
    instead = None
    if field.type in _RANGES:
        number = _read_integer(written)
        allowed = _RANGES[field.type]
        if number is not None and number in allowed:
            return number
        needs = "a whole number" if number is None else f"a whole number from {allowed[0]} to {allowed[-1]}"
        if number is None and (real := _read_float(written)) is not None and real.is_integer():
            instead = str(int(real))
    elif field.enum_type:
        names = field.enum_type.values_by_name
        if written in names:
            return names[written].number
        if (number := _read_integer(written)) is not None and number in (value.number for value in names.values()):
            return number
        needs = f"one of {', '.join(names)}" if len(names) < 10 else "a type that this format knows"
        instead = closest(written, names)
    elif field.type == field.TYPE_BOOL:
        if written in _BOOLEANS:
            return _BOOLEANS[written]
        needs, instead = "true or false", closest(written, ("true", "false"))
    else:
        if (real := _read_float(written)) is not None:
            return real
        needs = "a number"
    raise BadValue(f'"{field.name}" needs {needs}, not {cited(written)}.', instead)


def _read_integer(written: str) -> int | None:
    match = _INTEGER.fullmatch(written)
    return int(written, 16 if match["hex"] else 8 if match["octal"] else 10) if match else None


def _read_float(written: str) -> float | None:
    match = _FLOAT.match(written.lower())
    return float(match[0]) if match else None


def _read_string(field: FieldDescriptor, written: str) -> str | bytes:
    if STRING.fullmatch(written):
        content = written[1:-1]
    elif pieces := [match["string"][1:-1] for match in TOKEN.finditer(written) if match["string"]]:
        content = "".join(pieces)
    else:
        raise BadValue(f'"{field.name}" needs quotes around "{excerpt(written)}".', quote(written))
    if is_windows_path(field.name, content):
        content = content.replace("\\", "/")
    data = content.encode(errors="surrogateescape")
    if "\\" in content:
        data = _ESCAPE.sub(_unescape, data)
    try:
        return data if field.type == field.TYPE_BYTES else data.decode()
    except UnicodeDecodeError:
        raise BadValue(f'"{field.name}" holds text that is not UTF-8. Retype it, or save the file as UTF-8.') from None


def is_windows_path(name: str, content: str) -> bool:
    """Whether the backslashes in a string are folder separators, which Caffe would misread as escapes."""
    return name in PATH_FIELDS and "\\" in _ESCAPES_IN_PATHS.sub("", content)


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, unicode, letter = match.groups()
    if unicode:
        return chr(int(unicode, 16)).encode(errors="surrogatepass")
    if letter is None:
        return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])
    if not letter or letter[0] not in _ESCAPED:
        raise BadValue('This string has a backslash that starts no escape. Write "\\\\" for a backslash.')
    return bytes([_ESCAPED[letter[0]]])


def quote(text: str) -> str:
    return f'"{text.translate(_QUOTING)}"'


def format_float(number: float) -> str:
    """The shortest form that reads back the same; a value that came from a float32 prints as it was typed."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return repr(float(str(single)) if float(single) == number else float(number)).removesuffix(".0")


def format_value(field: FieldDescriptor | None, value: Scalar) -> str:
    """How a value is written for a field, or for one that the schema lacks. Raises BadValue if it does not suit."""
    if isinstance(value, Raw):
        return value
    if field is not None and field.enum_type and isinstance(value, int) and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    if isinstance(value, str):
        written = quote(value) if field is None or field.type == field.TYPE_STRING else value
    else:
        written = format_float(value) if isinstance(value, float) else str(value).lower()
    if field is not None:
        read_value(field, written)
    return written
