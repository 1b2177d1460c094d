"""Shipped experiments, one YAML file each."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import yaml

from foray.errors import InvalidInput, unknown
from foray.experiments.schemas import Launch, Study

QUICK_START = "quick-start"


@cache
def studies() -> Mapping[str, Study]:
    paths = sorted(Path(__file__).parent.glob("*.yaml"), key=lambda p: (p.stem != QUICK_START, p))
    return {
        path.stem: Study(name=path.stem, **yaml.safe_load(path.read_text(encoding="utf-8")))
        for path in paths
    }


def write_out(launch: Launch) -> Launch:
    """The launch with its study's agents, environments, seeds and budget filled in."""
    if launch.study is None:
        if launch.size:
            raise InvalidInput("only a study has a size", field="size")
        return launch
    if launch.study not in studies():
        raise InvalidInput(unknown("study", launch.study, studies()), field="study")
    sizes, size = studies()[launch.study].sizes, launch.size or "small"
    if size not in sizes:
        raise InvalidInput(unknown("size", size, sizes), field="size")
    own = sizes[size].launch
    changes = {field: value for field, value in launch if value}
    if launch.budget:
        # A budget given for the whole study also replaces those of its environments.
        unset = {"steps": None, "episodes": None}
        environments = [environment.model_copy(update=unset) for environment in own.environments]
        changes = {"environments": environments, **unset, **changes}
    return own.model_copy(update={"name": launch.study, **changes})
