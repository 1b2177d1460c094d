"""Numbers and times as pages show them. Each is also a template filter."""

from datetime import UTC, datetime

import humanize

from foray.text.numbers import MISSING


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
    # Another machine's clock may be a little ahead of this one's.
    return humanize.naturaltime(min(moment, datetime.now(UTC))) if moment else MISSING


def size(count: float | None) -> str:
    """Bytes in decimal units, such as 1.5 MB."""
    return MISSING if count is None else humanize.naturalsize(count)
