"""The arrays that a run keeps through training, as JSON."""

from typing import NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from foray.errors import Conflict
from foray.infra.resources import Resources
from foray.inspection.schemas import Maps, Spectrum
from foray.records import Floats
from foray.runs.artifacts import get_artifact, list_artifacts, read_artifact


class _Stored(NamedTuple):
    step: int
    steps: list[int]
    tables: dict[str, Floats]


def read_maps(resources: Resources, run_id: int, step: int | None) -> Maps:
    """With no `step`, the latest."""
    stored = _read(resources, run_id, "maps", step, "reachable")
    reachable = stored.tables.pop("reachable")
    maps = {
        name: np.where(reachable, table.astype(object), np.array(None)).tolist()
        for name, table in stored.tables.items()
    }
    return Maps(step=stored.step, steps=stored.steps, maps=maps)


def read_spectrum(resources: Resources, run_id: int, step: int | None) -> Spectrum:
    stored = _read(resources, run_id, "spectrum", step, "eigenvalues")
    eigenvalues = stored.tables["eigenvalues"].tolist()
    return Spectrum(step=stored.step, steps=stored.steps, eigenvalues=eigenvalues)


def _read(resources: Resources, run_id: int, name: str, step: int | None, key: str) -> _Stored:
    """The artifact's arrays that have the two dimensions of the one called `key`."""
    with resources.db.read() as session:
        artifact = get_artifact(session, run_id, name, step)
        steps = [found.step for found in list_artifacts(session, run_id) if found.name == name]
    # An imported artifact may hold anything.
    try:
        arrays = safetensors.numpy.load(read_artifact(resources.store, artifact))
        rows, columns = arrays[key].shape
    except (SafetensorError, KeyError, ValueError):
        raise Conflict(f"the artifact {name!r} of run {run_id} holds no table {key!r}") from None
    tables = {n: a.astype(np.float64) for n, a in arrays.items() if a.shape == (rows, columns)}
    return _Stored(artifact.step, steps, tables)
