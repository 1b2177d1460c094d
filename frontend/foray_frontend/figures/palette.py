"""One colour per agent, on every page."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from foray.infra.db import Session
from foray.runs.counts import labels_by_experiment

# Okabe and Ito's colour-blind-safe hues, less black and yellow, which each vanish in one theme,
# and two spares for crowded figures.
_SPARES = ["#8655c9", "#8c8c7a"]
COLOURS = ["#0a7ac2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", *_SPARES]
GREY = "#868e98"
_DASHES = [(), (7, 4), (2, 3), (9, 3, 2, 3), (14, 4), (5, 3, 2, 3, 2, 3)]
_SYMBOLS = ["circle", "diamond", "square", "triangle-up", "x", "star"]


class Style(NamedTuple):
    """How one label is drawn."""

    colour: str
    turn: int = 0
    """How many labels of the figure took this colour before. Later ones get dashes and symbols."""

    @property
    def dashes(self) -> tuple[int, ...]:
        return _DASHES[self.turn % len(_DASHES)]

    @property
    def symbol(self) -> str:
        return _SYMBOLS[self.turn % len(_SYMBOLS)]

    def tint(self, opacity: float) -> str:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return f"rgba({red},{green},{blue},{opacity})"


Styles = Mapping[str, Style]


def agent_colours(session: Session) -> dict[str, str]:
    """Each label keeps the colour that was rarest in the experiment where it first appeared."""
    colours: dict[str, str] = {}
    everywhere: Counter[str] = Counter()
    for labels in labels_by_experiment(session).values():
        here = Counter(colours[label] for label in labels if label in colours)
        for label in labels:
            if label not in colours:
                colour = min(COLOURS, key=lambda c: (here[c], c in _SPARES, everywhere[c]))
                colours[label] = colour
                here[colour] += 1
                everywhere[colour] += 1
    return colours


def styles_of(labels: Iterable[str], colours: Mapping[str, str]) -> Styles:
    """A label with no colour of its own, such as a metric's name, takes the figure's rarest."""
    labels = list(dict.fromkeys(labels))
    # The best of a grid keeps its agent's colour.
    names = {label: label if label in colours else label.split(" (best of ")[0] for label in labels}
    colours = {label: colours[name] for label, name in names.items() if name in colours}
    styles, used = {}, Counter[str]()
    for label in sorted(labels, key=lambda label: label not in colours):
        colour = colours.get(label) or min(COLOURS, key=used.__getitem__)
        styles[label] = Style(colour, used[colour])
        used[colour] += 1
    return {label: styles[label] for label in labels}
