import re

import numpy as np
import pytest

from foray.catalog.resolve import resolve_run
from foray.comparisons.queries import ComparisonQuery, CurvesQuery
from foray.experiments import launching
from foray.experiments.planning import plan_cells, plan_settings
from foray.experiments.schemas import Launch
from foray.experiments.studies import studies


def cells_of(name, size):
    launch = studies()[name].sizes[size].launch
    settings = plan_settings(launch.environments, launch.budget)
    return plan_cells(launch.agents, settings, len(launch.seeds)) * len(launch.seeds)


@pytest.mark.parametrize("size", ["small", "full"])
@pytest.mark.parametrize("name", studies())
def test_study_expands_into_the_work_that_its_cost_states(name, size):
    study, cells = studies()[name], cells_of(name, size)
    labels = {cell.label for cell in cells}
    assert study.view.get("baseline", cells[0].label) in labels
    cost = study.sizes[size].cost
    planned = launching.launch(None, Launch(study=name, size=size), dry_run=True)
    if stated := re.match(r"([\d,]+) runs", cost):
        assert planned.run_count == int(stated[1].replace(",", ""))
    if stated := re.match(r"([\d.]+)(k|M| billion) steps", cost):
        unit = {"k": 1e3, "M": 1e6, " billion": 1e9}[stated[2]]
        assert planned.total_steps == pytest.approx(float(stated[1]) * unit, rel=0.03)


@pytest.mark.parametrize("name", studies())
def test_studys_view_is_a_valid_query(name):
    view = studies()[name].view
    known = set()
    for model in CurvesQuery, ComparisonQuery:
        model.model_validate({key: view[key] for key in view if key in model.model_fields})
        known |= set(model.model_fields)
    assert set(view) - known <= {"view", "log", "line", "published"}


@pytest.mark.parametrize("size", ["small", "full"])
def test_minatars_trials_end_soon_after_a_round_of_freeways_episodes(size):
    round_of_episodes = 2_501 * resolve_run("ddqn", "MinAtar/Freeway").params["emulators"]
    steps = studies()["minatar-tuned"].sizes[size].launch.tuning.steps
    rounds, wasted = divmod(steps, round_of_episodes)
    assert rounds >= 1
    assert wasted < steps / 10


def test_full_atari_study_has_the_papers_games():
    cells = cells_of("bdqn-atari", "full")
    assert {cell.setting.name for cell in cells if "paper" in cell.setting.task.entry.sets} == {
        cell.setting.name for cell in cells
    }
    assert len({cell.setting.name for cell in cells}) == 15


@pytest.mark.parametrize("name", ["rlspo-riverswim", "rlspo-random-mdps", "rlspo-low-rank"])
def test_rlspo_studies_have_an_arm_at_the_papers_reward_variance(name):
    launch = studies()[name].sizes["full"].launch
    (arm,) = [agent for agent in launch.agents if agent.label == "rlspo with σ₂² = d"]
    params = resolve_run("rlspo", launch.environments[0].name, preset=arm.preset).params
    assert (params["reward_variance"], params["samples"]) == (None, 25)


def test_low_rank_study_has_mdps_with_five_dense_features():
    for cell in cells_of("rlspo-low-rank", "small"):
        model = cell.setting.task.params.model(seed=0)
        assert model.features.transitions.shape == (10, 4, 10, 5)
        assert np.linalg.matrix_rank(model.transitions.reshape(100, -1)) == 5
