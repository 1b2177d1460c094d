"""Turning the notes of many lines into a few sentences."""

from collections.abc import Iterable

from foray.records import Note
from foray.text.wording import listed


def gathered(notes: Iterable[tuple[str, Note]]) -> list[Note]:
    """Say each note once, after all the places where it holds."""
    places: dict[Note, list[str]] = {}
    for place, note in notes:
        places.setdefault(note, []).append(place)
    return [
        Note(code=note.code, message=f"{listed(where)}: {note.message}")
        for note, where in places.items()
    ]
