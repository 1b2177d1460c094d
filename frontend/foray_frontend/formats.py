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
    if 0 < seconds < 0.95:
        return f"{seconds:.1f} s"
    whole = round(seconds)
    for large, name, small, lesser in ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "min")):
        if whole >= large:
            return f"{whole // large} {name} {whole % large // small} {lesser}"
    return f"{whole // 60} min {whole % 60} s" if whole >= 60 else f"{whole} s"


def ago(moment: datetime | None) -> str:
    if moment is None:
        return MISSING
    seconds = max(round((datetime.now(UTC) - moment).total_seconds()), 0)
    if seconds >= 7 * 86_400:
        return f"{moment.day} {moment:%b %Y}"
    return " ".join([*duration(seconds).split()[:2], "ago"])


def size(count: float | None) -> str:
    """Bytes in decimal units: 512 B, 1.5 MB, 7.71 GB."""
    if count is None:
        return MISSING
    rounded = float(f"{count:.3g}")
    power = min(int(math.log10(max(rounded, 1))) // 3, 4)
    return f"{rounded / 1000**power:g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
