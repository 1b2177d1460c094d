import pytest

from foray.records import RunInfo
from foray.tracking.identity import differences, identity_of


def changes(before, after):
    plain = {"algorithm": "ppo", "label": "ppo", "environment": "X"}
    found = differences(identity_of(RunInfo(**plain | before)), RunInfo(**plain | after))
    return [difference.split()[0] for difference in found]


@pytest.mark.parametrize(
    "name",
    [
        *("resume", "resume_from", "restore_path", "load_path", "model_path", "config_path"),
        *("checkpoint", "ckpt", "load_checkpoint", "load_checkpoint_path", "trainer.ckpt_path"),
        *("start_step", "log_dir", "scratch_dir", "total_timesteps"),
    ],
)
def test_a_restart_may_change_where_it_resumes_and_writes(name):
    assert changes({"params": {name: None}}, {"params": {name: "job7/100.pt"}}) == []


@pytest.mark.parametrize(
    "name", ["seed", "env_seed", "model", "dataset_dir", "load_balance_coef", "warm_start_step"]
)
def test_a_restart_may_change_no_seed_or_setting(name):
    before, after = ({"params": {"algo": {name: value}}} for value in (1, 2))
    assert changes(before, after) == [f"params.algo.{name}"]


def test_a_restart_keeps_its_label_unless_it_describes_no_agent():
    assert changes({"label": "big"}, {"label": "small"}) == ["label"]
    assert changes({"label": "big", "params": {"lr": 1}}, {}) == []
