"""NumPy files: steps and returns as two arrays, two columns, or two files side by side."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from tokenize import TokenError

import numpy as np

from foray.imports import columns, limits
from foray.imports.drafts import Draft, Reading, Series
from foray.imports.paths import read_path
from foray.imports.uploads import ZIP_ERRORS, File, check_limit
from foray.records import Floats

# NumPy reads an array's header as a Python literal, and believes the shape that it gives.
_HEADER_ERRORS = (SyntaxError, TokenError, TypeError, OverflowError, MemoryError)
_CONTENTS = columns.FILLER_WORDS - {"eval", "test"} | {"count", "total", "tot", "global", "env"}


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


def read(files: list[File], reading: Reading) -> Iterator[Draft]:
    # dqn_steps.npy and dqn_returns.npy are a pair: their names differ only in what they hold.
    pairs: dict[str, list[File]] = defaultdict(list)
    named = [reading.overrides.step_column or "", *reading.overrides.return_column]
    for file in files:
        if file.name.endswith(".npz"):
            yield from _drafts([file], file.path.with_suffix(""), reading)
        else:
            rest = [word for word in columns.words(file.path.stem) if word not in _CONTENTS]
            pairs["" if columns.find(file.path.stem, named) else " ".join(rest)].append(file)
    for pair in pairs.values():
        yield from _drafts(pair, pair[-1].path.with_suffix(""), reading)


def _drafts(files: list[File], path: PurePosixPath, reading: Reading) -> Iterator[Draft]:
    given, first = reading.overrides, files[0]
    arrays = _as_named({name: array for file in files for name, array in load(file).items()})
    steps = [name for name in arrays if columns.axis_unit(name)]
    returns = [name for name in arrays if columns.return_merit(name)]
    if list(arrays) in (["0", "1"], ["arr_0", "arr_1"]):
        steps, returns = list(arrays)[:1], list(arrays)[1:]
    if not (steps or returns or given.step_column or given.return_column):
        for file in files:
            reading.skip(file, "has no array named for steps or returns. Name both as columns")
        return
    x = columns.choose(given.step_column, steps, arrays, first, "step_column")
    y = columns.choose(
        next(iter(given.return_column), None), returns, arrays, first, "return_column"
    )
    rows = np.atleast_2d(arrays[y])
    shapes = arrays[x].shape, arrays[y].shape
    if rows.ndim > 2 or shapes[0] not in (shapes[1], rows.shape[1:]):
        cause = f"{x} has shape {shapes[0]} and {y} has {shapes[1]}. Both need one value a point"
        raise first.error(f"{cause}, with a row for each run if there are several")
    check_limit(rows.shape[1], limits.MAX_ROWS, "rows", first.path)
    check_limit(len(rows), limits.MAX_RUNS, "runs")
    phase = given.phase or columns.phase_of(y) or read_path(path).phase
    for steps_row, values in zip(np.broadcast_to(arrays[x], rows.shape), rows, strict=True):
        yield Draft(
            format="numpy",
            files=files,
            path=path,
            returns={phase: Series(steps_row, values)},
            means=columns.holds_means(y),
            unit=columns.axis_unit(x),
        )


def _as_named(arrays: dict[str, Floats]) -> dict[str, Floats]:
    """A lone array of two rows or columns stands for the arrays 0 and 1."""
    only = next(iter(arrays.values())) if len(arrays) == 1 else None
    if only is None or only.ndim != 2 or 2 not in only.shape:
        return arrays
    return dict(zip("01", only.T if only.shape[1] == 2 else only, strict=True))
