"""The training loop and its checkpoints."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from foray.version import __version__


def versions() -> dict[str, str]:
    """The versions of Foray, Python and the installed libraries that results depend on."""
    found = {"foray": __version__, "python": platform.python_version()}
    for library in ("numpy", "scipy", "torch", "gymnasium", "ale-py", "minatar"):
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found
