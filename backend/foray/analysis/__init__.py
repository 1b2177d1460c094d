"""The statistics, as pure functions of arrays."""

from typing import Literal

Band = Literal["ci", "std", "minmax", "none"]
