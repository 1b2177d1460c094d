"""Any table with steps and returns: a run a file, a run a column (wide), or marked rows (long)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

import numpy as np

from foray.errors import InvalidInput
from foray.imports import columns, limits
from foray.imports.drafts import Draft, Reading, Series, warning
from foray.imports.id_columns import ROLES, IdColumns
from foray.imports.paths import algorithm_in, read_path
from foray.imports.returns import is_counter, likely_returns, pick_returns
from foray.imports.sheets import Sheet, read_sheet
from foray.imports.uploads import File, check_limit
from foray.records import Floats, Integers

SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_OTHER_NAMES = {"value", "index", "episode", "wall time", "timestamp", "runtime", "elapsed", ""}
_TELLING_ROWS = 20
"""From this many rows on, a pattern in the steps is no accident."""
_WANDB_COLUMN = re.compile(r"(.+) - (.+?)")
_WANDB_EXTRAS = ("__MIN", "__MAX")
_TENSORBOARD_NAME = re.compile(r"run[-_](.*)[-_]tag[-_](.+)")


def _is_known(name: str) -> bool:
    plain = columns.plain(name)
    if plain in _OTHER_NAMES or any(plain in names for names in ROLES.values()):
        return True
    return bool(columns.axis_merit(name) or (columns.return_merit(name) and len(name.split()) < 4))


def read(file: File, reading: Reading, *, optional: bool = False) -> Iterator[Draft]:
    """With `optional`, a log with no returns still gives a draft, for its metrics."""
    try:
        yield from _read(file, reading, optional)
    except InvalidInput as error:
        # Most .txt files among results are console output or notes.
        if not file.name.endswith(".txt") or error.problems[0].field != "files":
            raise
        reading.skip(file, error.problems[0].message.removeprefix(f"{file.path}: "))


def _read(file: File, reading: Reading, optional: bool) -> Iterator[Draft]:
    given = reading.overrides
    named = [
        name for name in (given.step_column, given.length_column, *given.return_column) if name
    ]
    sheet = read_sheet(file, given.decimal, lambda n: _is_known(n) or bool(columns.find(n, named)))
    if sheet is None or not sheet.lines:
        reading.skip(file, "holds no table with a header and rows")
    elif not (named or any(map(columns.axis_merit, sheet.header)) or likely_returns(sheet.header)):
        reading.skip(file, "has no column named for steps or returns. Name them to import it")
    else:
        yield from _Table(sheet, reading, optional).drafts()


class _Table:
    def __init__(self, sheet: Sheet, reading: Reading, optional: bool) -> None:
        self._sheet, self._file, self._given = sheet, sheet.file, reading.overrides
        self._optional = optional
        self._numbers: dict[str, Floats] = {}
        self._names = [name for name in sheet.header if name and not name.endswith(_WANDB_EXTRAS)]
        for name in self._names:
            if self._names.count(name) > 1:
                raise self._file.error(f"has two columns named {name[:80]!r}. Rename one")
        self._by_plain = {columns.plain(name): name for name in reversed(self._names)}
        self._axis, self._summed = self._choose_axis()
        self._ids = IdColumns(sheet, self._by_plain)
        self._roles = self._ids.roles

    def _choose_axis(self) -> tuple[str, bool]:
        """The column, and whether it holds episodes' lengths, which add up to the steps."""
        merits = {name: columns.axis_merit(name) for name in self._names}
        most = max(merits.values())
        likely = [name for name, merit in merits.items() if merit == most > 0]
        lengths = [name for name in self._names if columns.is_length(name)]
        steps, length = self._given.step_column, self._given.length_column
        if not steps and (length or (lengths and not likely)):
            return columns.choose(length, lengths, self._names, self._file, "length_column"), True
        return columns.choose(steps, likely[:1], self._names, self._file, "step_column"), False

    def _column(self, name: str) -> Floats:
        if name not in self._numbers:
            whole = name == self._axis or columns.is_length(name)
            self._numbers[name] = self._sheet.numbers(self._sheet.header.index(name), whole=whole)
        return self._numbers[name]

    def _series(self, name: str, rows: Integers, *, sparse: bool) -> Series:
        """In a `sparse` table, an empty cell only means that the row is another column's."""
        x = self._column(self._axis)[rows]
        lengths, x = (x, np.cumsum(x)) if self._summed else (None, x)
        if sparse:
            cells = self._sheet.columns[self._sheet.header.index(name)]
            filled = np.array([bool(cells[row].strip()) for row in rows.tolist()], bool)
            rows, x, lengths = rows[filled], x[filled], None if lengths is None else lengths[filled]
        elapsed = self._by_plain.get("elapsed")
        times = self._column(elapsed)[rows] if elapsed else None
        return Series(x, self._column(name)[rows], lengths, times)

    def _groups(self, roles: list[str], rows: Integers) -> dict[tuple[str, ...], Integers]:
        if not roles:
            return {(): rows}
        ids = list(zip(*map(self._ids.of, roles), strict=True))
        groups = defaultdict(list)
        for row in rows.tolist():
            groups[ids[row]].append(row)
        check_limit(len(groups), limits.MAX_RUNS, "runs or metrics", self._file.path)
        return {key: np.array(group) for key, group in groups.items()}

    def drafts(self) -> Iterator[Draft]:
        values = [
            name
            for name in self._names
            if name not in (self._axis, *chain(*self._roles.values()))
            and columns.plain(name) not in _OTHER_NAMES - {"value"}
            and not columns.axis_merit(name)
            and (columns.return_merit(name) or self._is_numeric(name))
        ]
        inner = [role for role in ("phase", "tag") if role in self._roles]
        roles = [role for role in self._roles if role not in inner]
        runs: dict[tuple[str, ...], dict[tuple[str, ...], Integers]] = defaultdict(dict)
        for key, rows in self._groups(roles + inner, np.arange(len(self._sheet.lines))).items():
            runs[key[: len(roles)]][key[len(roles) :]] = rows
        wide = self._wide(values)
        for key, parts in runs.items():
            ids = {role: mark for role, mark in zip(roles, key, strict=True) if mark}
            if "phase" in inner:
                self._check_phases([*dict.fromkeys(part[0] for part in parts)])
            for run, names in wide.items():
                named: dict[str, Series] = {}
                for part, rows in parts.items():
                    named |= self._named(names, dict(zip(inner, part, strict=True)), rows, values)
                if named := {name: series for name, series in named.items() if len(series.x)}:
                    yield self._draft({"run": run, **ids} if run else ids, named, bool(run))

    def _check_phases(self, ids: list[str]) -> None:
        """A run has one series of each phase, so a second would overwrite the first."""
        for evaluation in (True, False):
            alike = [mark for mark in ids if (columns.phase_of(mark) == "eval") == evaluation]
            if len(alike) > 1:
                raise self._file.error(
                    f"the column {self._roles['phase'][0]!r} holds {alike[0][:40]!r} and "
                    f"{alike[1][:40]!r}, which are not one training and one evaluation phase. "
                    "To import each as an agent, rename the column to variant"
                )

    def _is_numeric(self, name: str) -> bool:
        return self._sheet.is_numeric(self._sheet.header.index(name))

    def _wide(self, values: list[str]) -> dict[str, dict[str, str]]:
        """By run, the name of each of its series and the column that holds it."""
        asked = [
            columns.choose(name, [], self._names, self._file, "return_column")
            for name in self._given.return_column
        ]
        matches = [_WANDB_COLUMN.fullmatch(name) for name in asked or values]
        if matches and all(matches):
            runs: dict[str, dict[str, str]] = defaultdict(dict)
            for match in filter(None, matches):
                if not columns.axis_merit(match[2]):
                    runs[match[1]][match[2]] = match[0]
            return runs
        returns = likely_returns(values) or [
            name for name in values if not columns.measures_another_thing(name)
        ]
        if len(asked) > 1:
            return {name: {name: name} for name in asked}
        if asked or not returns or not all(map(_names_a_run, values)):
            return {"": {name: name for name in [*values, *asked]}}
        if others := [name[:80] for name in values if name not in returns]:
            left_out = (
                f"left out the columns that seem to hold no returns: {', '.join(others[:20])}"
            )
            self._sheet.warnings.append(warning("columns_left_out", self._file, left_out))
        return {name: {name: name} for name in returns}

    def _named(
        self, names: dict[str, str], ids: dict[str, str], rows: Integers, values: list[str]
    ) -> dict[str, Series]:
        named = {}
        for name, column in names.items():
            if columns.plain(name) == "value":
                exported = _TENSORBOARD_NAME.fullmatch(self._file.path.stem)
                name = ids.get("tag") or (exported[2] if exported else name)
            if columns.phase_of(ids.get("phase", "")) == "eval":
                name = f"eval/{name}"
            sparse = len([value for value in values if not columns.is_length(value)]) > 1
            named[name] = self._series(column, rows, sparse=sparse or columns.is_length(name))
        return named

    def _draft(self, ids: dict[str, str], named: dict[str, Series], wide: bool) -> Draft:
        draft = Draft(
            format="table",
            files=[self._file],
            path=self._path(ids.get("run", "")),
            environment=ids.get("environment"),
            label=ids.get("label"),
            seed=self._seed(ids.get("seed")),
            name=ids.get("run", "")[:200] or None,
            unit=columns.axis_unit(self._axis),
            warnings=list(self._sheet.warnings),
        )
        given = self._given
        # W&B's columns name what they measure, which may be a loss or a length.
        tagged = "tag" in self._roles or given.tag or (wide and self._is_wandb_chart())
        field = "tag" if tagged else "return_column"
        asked = given.tag or (None if wide else next(iter(given.return_column), None))
        if self._optional and not (asked or likely_returns(named)):
            draft.metrics = named
            return draft
        chosen = wide and (given.return_column or not self._is_wandb_chart())
        if not asked and len(named) == 1 and (chosen or columns.plain(*named) == "value"):
            asked = next(iter(named))
        pick_returns(draft, named, asked, field, given)
        if "means" in ids:
            draft.means = ids["means"].lower() in ("true", "1", "yes")
        if draft.means is None and not self._is_tensorboard_export():
            draft.means = columns.holds_means(self._file.path.stem)
        self._doubt_axis(draft)
        return draft

    def _is_tensorboard_export(self) -> bool:
        return {"wall time", "step", "value"} == set(self._by_plain)

    def _is_wandb_chart(self) -> bool:
        return any(map(_WANDB_COLUMN.fullmatch, self._names))

    def _doubt_axis(self, draft: Draft) -> None:
        """A Step that W&B or TensorBoard wrote is whatever the training script gave it."""
        wandb = self._axis == "_step" or (
            columns.plain(self._axis) == "step" and self._is_wandb_chart()
        )
        series = next(iter(draft.returns.values()))
        patterned = len(series.x) >= _TELLING_ROWS and series.length is None
        draft.counter = columns.axis_merit(self._axis) == 1 or (
            (wandb or self._is_tensorboard_export() or patterned) and is_counter(series)
        )
        if patterned and series is draft.returns.get("train"):
            self._doubt_repeats(draft, series)
        if wandb and not (draft.counter or self._given.unit):
            doubt = "took W&B's Step for steps. Unless the script set it, it counts calls to log"
            draft.warnings.append(warning("wandb_step", self._file, doubt))

    def _doubt_repeats(self, draft: Draft, series: Series) -> None:
        distinct = len(np.unique(series.x))
        if distinct == 1 and not self._given.step_column:
            cause = f"every row has {series.x[0]:g} under {self._axis[:80]!r}"
            cause += ". If that is each episode's length, name it as the column of lengths"
            raise self._file.error(cause, "length_column")
        if distinct <= 0.6 * len(series.x) and not (np.diff(series.x) < 0).any():
            doubt = (
                "most steps have several rows, all read as one run's episodes. If a column tells "
                "runs or agents apart, rename it to run or variant"
            )
            draft.warnings.append(warning("shared_steps", self._file, doubt))

    def _path(self, run: str) -> PurePosixPath:
        stem = self._file.path.stem
        exported = _TENSORBOARD_NAME.fullmatch(stem)
        return self._file.path.parent / (exported[1] if exported else stem) / run.strip("/")

    def _seed(self, mark: str | None) -> int | None:
        if mark is None:
            return None
        if whole := re.fullmatch(r"(?:seed\W?)?(\d{1,10})(?:[.,]0+)?", mark, re.I):
            return int(whole[1])
        raise self._file.error(f"the seed {mark[:40]!r} is not a whole number")


def _names_a_run(column: str) -> bool:
    seeded = read_path(PurePosixPath(column)).seed is not None
    return seeded or bool(algorithm_in(column) or re.fullmatch(r"(?i)(run|trial)?\W?_?\d+", column))
