"""Numbers in the short forms that a status bar has room for."""


def short_count(count: float) -> str:
    return f"{count:,.0f}" if count < 1e6 else _scaled(count, 1000, ("M", "G", "T", "P"), 1e6)


def short_bytes(count: float) -> str:
    return _scaled(count, 1024, ("B", "KB", "MB", "GB", "TB"), 1)


def _scaled(count: float, base: int, units: tuple[str, ...], first: float) -> str:
    count /= first
    for unit in units[:-1]:
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= base
    return f"{count:,.0f} {units[-1]}" if count >= 100 else f"{count:.3g} {units[-1]}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f} ms"
