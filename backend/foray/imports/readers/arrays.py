"""NumPy files: steps and returns as two arrays, two columns or two files, or returns alone."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from tokenize import TokenError

import numpy as np

from foray.errors import ForayError
from foray.imports import columns, limits
from foray.imports.drafts import Draft, Reading, Series
from foray.imports.grouping import by_folder
from foray.imports.paths import algorithm_in, read_path
from foray.imports.returns import NoResults, no_results
from foray.imports.uploads import ZIP_ERRORS, File, check_limit
from foray.records import Floats, Phase

TAKES = ("step_column", "return_column")
# NumPy reads an array's header as a Python literal, and believes the shape that it gives.
_HEADER_ERRORS = (SyntaxError, TokenError, TypeError, OverflowError, MemoryError)
_CONTENTS = columns.FILLER_WORDS - {"eval", "test"} | {"count", "total", "tot", "global", "env"}
_WEIGHTS = {"weight", "weights", "bias", "params", "cov", "w", "q"}
_TRANSITIONS = {"obs", "observation", "observations", "states", "action", "actions"}
_BDQN_RETURNS = "tot_rew_"
"""How the BDQN authors' code names its array of every episode's return."""
# As TD3's code names its evaluations: POLICY_ENVIRONMENT_SEED.npy.
_SEED_LAST = re.compile(r".+-v\d+_(\d{1,9})")


def load(file: File) -> dict[str, Floats]:
    """The numeric arrays by name. That of an .npy file is named after the file."""
    content = file.read()
    try:
        if not content.startswith(b"PK"):
            found = {file.path.stem: _array(content, file)}
        else:
            archive = zipfile.ZipFile(io.BytesIO(content))
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            check_limit(size, limits.MAX_FILE_BYTES, "bytes once unpacked", file.path)
            if any(member.compress_type > zipfile.ZIP_DEFLATED for member in members):
                raise ValueError("its compression is not deflate")
            found = {
                m.filename.removesuffix(".npy"): _array(archive.open(m).read(m.file_size), file)
                for m in members
            }
    except (*ZIP_ERRORS, *_HEADER_ERRORS) as error:
        cause = "it holds pickled objects" if "allow_pickle" in str(error) else str(error)[:200]
        raise file.error(f"cannot be read as arrays of numbers: {cause}") from None
    return {name: array for name, array in found.items() if array is not None}


def _array(content: bytes, file: File) -> Floats | None:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    check_limit(array.size, limits.MAX_CELLS, "values", file.path)
    return array.astype(np.float64) if array.dtype.kind in "fiu" else None


def find(files: list[File]) -> Iterator[list[File]]:
    for folder in by_folder(files):
        yield from ([file] for file in folder if file.name.endswith(".npz"))
        if arrays := [file for file in folder if file.name.endswith(".npy")]:
            yield arrays


def read(files: list[File], reading: Reading) -> Iterator[Draft]:
    # dqn_steps.npy and dqn_returns.npy are a pair: their names differ only in what they hold.
    pairs: dict[str, list[File]] = defaultdict(list)
    named = [reading.overrides.step_column or "", *reading.overrides.return_column]
    for file in files:
        rest = [word for word in columns.words(file.path.stem) if word not in _CONTENTS]
        pairs["" if columns.find(file.path.stem, named) else " ".join(rest)].append(file)
    paired = [pair for pair in pairs.values() if len(pair) > 1 and _names_steps(pair, named)]
    drafts: list[Draft] = []
    passed: list[tuple[list[File], NoResults]] = []
    for pair in pairs.values():
        try:
            drafts += _drafts(pair, reading, alone=not paired)
        except NoResults as error:
            passed.append((pair, error))
    if passed and not drafts:
        raise passed[0][1]
    for pair, cause in passed:
        for file in pair:
            reading.skip(file, pair[0].cause(cause))
    yield from drafts


def _names_steps(files: list[File], named: list[str]) -> bool:
    stems = [file.path.stem for file in files]
    return any(columns.axis_unit(stem) or columns.find(stem, named[:1]) for stem in stems)


def _loaded(files: list[File], *, alone: bool) -> dict[str, Floats]:
    """A fault matters only in a file that is named for results."""
    arrays: dict[str, Floats] = {}
    for file in files:
        try:
            arrays |= load(file)
        except ForayError as error:
            if (alone or len(files) > 1) and columns.return_merit(file.path.stem):
                raise
            if columns.axis_unit(file.path.stem) and len(files) > 1:
                raise
            raise NoResults(error.problems[0].message, field="files") from None
    return arrays


def _drafts(files: list[File], reading: Reading, *, alone: bool) -> Iterator[Draft]:
    """With `alone`, no pair of steps and returns lies beside `files`, so they need no steps."""
    given, first = reading.overrides, files[0]
    path = files[-1].path.with_suffix("")
    arrays = _loaded(files, alone=alone)
    if _TRANSITIONS & set(arrays) and not given.return_column:
        cause = "holds observations or actions, so its rewards are single steps' and no returns"
        raise no_results(first, cause, "return_column")
    arrays = _as_named(arrays) if alone or columns.return_merit(path.name) else arrays
    steps = [name for name in arrays if columns.axis_unit(name) and not columns.is_length(name)]
    returns = [name for name in arrays if columns.return_merit(name)]
    if list(arrays) in (["0", "1"], ["arr_0", "arr_1"]):
        steps, returns = list(arrays)[:1], list(arrays)[1:]
    if alone and not (steps or returns):
        returns = [name for name in arrays if _is_bare_curve(name, arrays, path)]
    asked = [name for name in given.return_column if columns.find(name, arrays)]
    if not (returns or asked) or not (alone or steps or len(files) > 1):
        names = ", ".join(repr(name[:80]) for name in list(arrays)[:20])
        cause = f"holds no pair of steps and returns, only {names or 'no numbers'}"
        raise no_results(first, cause, "return_column")
    x = None
    if steps or given.step_column:
        x = columns.choose(given.step_column, steps, arrays, first, "step_column")
    for y in asked or given.return_column[:1] or [""]:
        name = columns.choose(y, returns, arrays, first, "return_column")
        yield from _runs(files, path, arrays, x, name, given.phase)


def _is_bare_curve(name: str, arrays: dict[str, Floats], path: PurePosixPath) -> bool:
    """One row of numbers, in a file that is named for a run."""
    if len(arrays) > 1 or arrays[name].ndim != 1 or _WEIGHTS & set(columns.words(path.name)):
        return False
    if columns.ends_in_another_measure(path.name):
        return False
    hints = read_path(PurePosixPath(path.name))
    return bool(hints.environment or hints.seed is not None or algorithm_in(path.name))


def _runs(
    files: list[File],
    path: PurePosixPath,
    arrays: dict[str, Floats],
    x: str | None,
    y: str,
    phase: Phase | None,
) -> Iterator[Draft]:
    rows = np.atleast_2d(arrays[y])
    steps = arrays[x] if x else np.arange(rows.shape[-1], dtype=np.float64)
    lengths = (a for n, a in arrays.items() if columns.is_length(n) and a.shape == arrays[y].shape)
    length = None if x else next(lengths, None)
    if length is not None:
        steps = np.atleast_1d(length).cumsum(axis=-1)
    elif not x and (rows.ndim > 2 or len(rows) > rows.shape[1]):
        cause = "which is not a row of points for each run. If it is, save its steps beside it"
        raise no_results(files[0], f"has the shape {rows.shape}, {cause}")
    if rows.ndim > 2 or steps.shape not in (arrays[y].shape, rows.shape[1:]):
        shapes = f"{x or 'a curve'} has shape {steps.shape} and {y} has {arrays[y].shape}"
        cause = "Both need one value a point, with a row for each run if there are several"
        raise files[0].error(f"{shapes}. {cause}")
    check_limit(rows.shape[1], limits.MAX_ROWS, "rows", files[0].path)
    check_limit(len(rows), limits.MAX_RUNS, "runs")
    seeded = _SEED_LAST.fullmatch(path.name) if len(rows) == 1 and not x else None
    for steps_row, values in zip(np.broadcast_to(steps, rows.shape), rows, strict=True):
        # Among several runs, NaN pads the shorter ones.
        end = len(np.trim_zeros(~np.isnan(values), "b")) if len(rows) > 1 else len(values)
        yield Draft(
            format="numpy",
            files=files,
            path=path,
            returns={
                phase or columns.phase_of(y) or read_path(path).phase: Series(
                    steps_row[:end], values[:end]
                )
            },
            means=columns.holds_means(y),
            means_stated=y.startswith(_BDQN_RETURNS),
            unit=columns.axis_unit(x) if x else None,
            counter=x is None and length is None,
            seed=int(seeded[1]) if seeded else None,
        )


def _as_named(arrays: dict[str, Floats]) -> dict[str, Floats]:
    """A lone array of two rows or columns stands for the arrays 0 and 1."""
    if len(arrays) != 1:
        return arrays
    [(name, only)] = arrays.items()
    if only.ndim != 2 or 2 not in only.shape:
        return arrays
    # In a file that is named for returns, two rows are two runs, and two columns may be.
    if columns.return_merit(name):
        first = only[:, :1].ravel()
        if only.shape[1] != 2 or (first % 1).any() or (np.diff(first) < 0).any():
            return arrays
    return dict(zip("01", only.T if only.shape[1] == 2 else only, strict=True))
