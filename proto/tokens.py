"""The words, strings and marks of prototxt, in the forms that Caffe accepts and in those that people paste."""

import re

# Web pages and word processors replace these characters. We read them, and `plain_text` puts them right.
_ODD_SPACES = "\u00a0\u2002-\u200b\u202f\u3000\ufeff"
_DOUBLE_QUOTES = "\u201c\u201d\u201e\u2033\uff02"
_SINGLE_QUOTES = "\u2018\u2019\u2032"
PUNCTUATION = {"\uff1a": ":", "\uff0c": ",", "\uff1b": ";", "\uff5b": "{", "\uff5d": "}"}

_COMMENT = r"(?:#|//)[^\r\n]*"
_PLAIN_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_FOLDER_STRING = r'"[^"\n]*\\"(?![^\s},;#])'  # a Windows path that ends in a backslash
_CURLY_STRING = "|".join(
    f"[{curly}][^{plain}{curly}\n]*[{plain}{curly}]|{plain}[^{plain}{curly}\n]*[{curly}]"
    for plain, curly in (('"', _DOUBLE_QUOTES), ("'", _SINGLE_QUOTES))
)
_UNCLOSED = rf"[\"'{_DOUBLE_QUOTES}][^\r\n{{}}]*"
STRING = re.compile(f"{_PLAIN_STRING}|{_FOLDER_STRING}|{_CURLY_STRING}")
TOKEN = re.compile(
    rf"(?:[\s{_ODD_SPACES}]+|{_COMMENT})*+"
    rf"(?:(?P<word>(?:[\w.+\-\\]|/(?!/))+)|(?P<string>{STRING.pattern})"
    rf"|(?P<unclosed>{_UNCLOSED})|(?P<mark>.)|(?P<end>\Z))"
)
REST_OF_LINE = re.compile(rf"[ \t{_ODD_SPACES}]*+(?:{_COMMENT})?(?:\r\n?|\n|\Z)")
_REPAIRABLE = re.compile(
    rf"#[^\r\n]*|{_PLAIN_STRING}|{_FOLDER_STRING}|//(?P<comment>[^\r\n]*)|(?P<curly>{_CURLY_STRING})"
    rf"|{_UNCLOSED}|(?P<other>[{_ODD_SPACES}{''.join(PUNCTUATION)}])"
)


def plain_text(text: str) -> str:
    """The text as Caffe accepts it: `#` for `//`, straight quotes, ordinary spaces and punctuation."""

    def repair(match: re.Match[str]) -> str:
        if match.lastgroup == "comment":
            return "#" + match["comment"]
        if match.lastgroup == "curly":
            return f'"{match[0][1:-1]}"'
        if match.lastgroup == "other":
            return "" if match[0] in "\ufeff\u200b" else PUNCTUATION.get(match[0], " ")
        return match[0]

    return text if text.isascii() and "//" not in text else _REPAIRABLE.sub(repair, text)
