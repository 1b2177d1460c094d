"""The examples in the manual."""

import re

from tests.support.data import ROOT


def blocks(page, language):
    """The page's code blocks in one language. Tests run those in `bash`, but not those in `sh`."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
