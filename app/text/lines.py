"""Between a document's text and what a text box can hold, which has no carriage returns or undecodable bytes."""

_UNSHOWABLE = (0, ord("\r"), 0x2028, 0x2029, 0xFDD0, 0xFDD1, *range(0xDC80, 0xDD00))
_STAND_INS = {code: 0x10FE00 + number for number, code in enumerate(_UNSHOWABLE)}  # from a range for private use
_ORIGINALS = {stand_in: code for code, stand_in in _STAND_INS.items()}


def shown_lines(text: str) -> list[str]:
    """Each character keeps its column."""
    return text.replace("\r\n", "\n").translate(_STAND_INS).split("\n")


def common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines are alike at the start and at the end. At least one line of each is left between them."""
    most = min(len(old), len(new)) - 1
    head = next((count for count in range(most) if old[count] != new[count]), most)
    tail = next((count for count in range(most - head) if old[-1 - count] != new[-1 - count]), most - head)
    return head, tail


def edited_text(text: str, lines: list[str], newline: str) -> str:
    """The text once its shown lines have become `lines`. Those that did not change keep their bytes."""
    exact, old = text.split("\n"), shown_lines(text)
    head, tail = common_ends(old, lines)
    last = exact[-1 - tail]
    ending = "\r" if tail and last.endswith("\r") else ""
    middle = newline.join(lines[head : len(lines) - tail]).translate(_ORIGINALS) + ending
    return "\n".join([*exact[:head], middle, *exact[len(exact) - tail :]])
