"""Numbers and times as pages show them. Each is also a template filter."""

import math
from datetime import UTC, datetime

MISSING = "–"
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def compact(value: float | None) -> str:
    """Three significant digits, with a suffix from a thousand up: 0.0123, 18.4, 250k, 1.2M."""
    if value is None:
        return MISSING
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "∞" if value > 0 else "−∞"
    rounded = abs(float(f"{value:.3g}"))
    scale, suffix = next((pair for pair in _SUFFIXES if 1e15 > rounded >= pair[0]), (1, ""))
    return f"{'−' if value < 0 else ''}{rounded / scale:.3g}{suffix}"


def percent(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:,.0%}".replace("-", "−")


def duration(seconds: float | None) -> str:
    """The two largest units: 45 s, 3 min 20 s, 2 h 5 min, 6 d 1 h."""
    if seconds is None:
        return MISSING
    whole = round(seconds)
    for large, name, small, lesser in ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "min")):
        if whole >= large:
            return f"{whole // large} {name} {whole % large // small} {lesser}"
    return f"{whole // 60} min {whole % 60} s" if whole >= 60 else f"{whole} s"


def ago(moment: datetime | None) -> str:
    if moment is None:
        return MISSING
    seconds = max((datetime.now(UTC) - moment).total_seconds(), 0)
    if seconds >= 7 * 86_400:
        return f"{moment.day} {moment:%b %Y}"
    return " ".join([*duration(seconds).split()[:2], "ago"])


def size(count: float | None) -> str:
    """Bytes in binary units, as memory is sold."""
    if count is None:
        return MISSING
    power = min(int(math.log2(max(count, 1))) // 10, 4)
    scaled = count / 1024**power
    digits = 1 if power and scaled < 10 else 0
    return f"{scaled:.{digits}f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
