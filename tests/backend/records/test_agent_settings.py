import pytest

from foray.records.agent_settings import recover_grid_label, run_settings


def test_only_what_says_where_and_when_is_no_setting():
    settings = ("n_steps", "time_limit", "num_seeds_used", "seed_steps", "path_length")
    settings += ("learning_starts", "reward_file", "exp_name", "lambda", "torch_deterministic")
    settings += ("run.agent_name", "eps_end_time", "load_checkpoint_path", "dataset_dir")
    incidental = ("seed", "env.seed", "randomSeed", "log_dir", "save_path", "run_id", "RUN_NAME")
    incidental += (
        "start_time",
        "wandb_entity",
        "hostname",
        "device",
        "slurm_job_id",
        "total_timesteps",
    )
    params = dict.fromkeys(settings + incidental, 1) | {"exp": "dqn_2024-03-01_10-22-05"}
    assert [*run_settings(params)] == [*settings]


@pytest.mark.parametrize(
    ("label", "stem"),
    [("a(b) c(n=5, f=x)", "a(b) c"), ("rlspo(n=6)", None), ("rlspo", None), ("(n=5)", None)],
)
def test_an_old_label_is_a_grids_only_if_it_spells_the_runs_parameters(label, stem):
    assert recover_grid_label(label, {"n": 5.0, "f": "x"}) == stem
