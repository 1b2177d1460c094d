"""Trackers and RL libraries, on files that their own loggers wrote wherever those install."""

import gzip
import json
import sqlite3
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from stable_baselines3.common.logger import configure
from torch.utils.tensorboard import SummaryWriter

from foray.errors import InvalidInput, TooLarge
from foray.imports import limits
from tests.support.uploads import asked, codes, curve, npy, read, read_one

SAMPLES = Path(__file__).parent / "samples"


def files_in(folder, *patterns):
    paths = sorted(path for pattern in patterns or ["*"] for path in folder.rglob(pattern))
    return {p.relative_to(folder.parent).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def unzipped(name):
    with zipfile.ZipFile(SAMPLES / name) as archive:
        return {m.filename: archive.read(m) for m in archive.infolist() if not m.is_dir()}


def described(record):
    return record.info.label, record.info.environment, record.info.seed


def reasons(contents):
    return " ".join(skipped.reason for skipped in contents.skipped)


def write_events(folder, series, arguments=None):
    with SummaryWriter(folder) as writer:
        if arguments:
            rows = "\n".join(f"|{name}|{value}|" for name, value in arguments.items())
            writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{rows}")
        for tag, points in series.items():
            for step, value in points:
                writer.add_scalar(tag, value, step)


@pytest.mark.parametrize("store", ["mlruns.zip", "mlflow.zip"])
def test_mlflow_runs_keep_their_parameters_and_deleted_ones_stay_out(store):
    contents = read({store: (SAMPLES / store).read_bytes()})
    slow, fast = sorted((run.record for run in contents.runs), key=lambda r: r.info.params["lr"])
    assert described(slow) == described(fast) == ("dqn", "CartPole-v1", 7)
    assert (slow.info.params, slow.info.name) == ({"lr": 0.001, "double": True}, "bold-fox-1")
    assert slow.info.key != fast.info.key
    assert curve(fast) == [(200, 100), (400, 200), (600, 300)]
    assert fast.episodes["train"].elapsed.tolist() == [1, 2, 3]
    assert str(fast.metrics["train/loss"].value.tolist()) == "[nan]"
    assert "has nothing named for returns, only 'train/loss'" in reasons(contents)


def changed_database(tmp_path, script):
    path = tmp_path / "mlflow.db"
    path.write_bytes(unzipped("mlflow.zip")["mlflow.db"])
    database = sqlite3.connect(path)
    database.executescript(script)
    database.close()
    return {"mlflow.db": path.read_bytes()}


def test_an_mlflow_database_in_write_ahead_mode_opens(tmp_path):
    assert len(read(changed_database(tmp_path, "PRAGMA journal_mode=WAL")).runs) == 2


def test_a_view_in_a_database_is_never_run(tmp_path):
    endless = (
        "DROP TABLE params; CREATE VIEW params AS WITH RECURSIVE n(i) AS "
        "(SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i run_uuid, i key, i value FROM n WHERE 0"
    )
    contents = read({**changed_database(tmp_path, endless), "a/Pong.csv": "step,return\n10,1\n"})
    assert (len(contents.runs), reasons(contents)) == (1, "holds no run of MLflow's with metrics")


def test_mlflow_points_with_no_steps_are_asked_about_and_a_cut_line_is_left_out():
    path = "dqn_Pong/mlruns/1/abc/metrics/return"
    assert asked({path: "1700000000000 1.0 0\n1700000001000 2.0 0\n"}) == {"step_column"}
    record = read_one({path: "1700000000000 1.0 800\n1700000001000 2.0 17"}, unit="steps")
    assert (curve(record), codes(record)) == ([(800, 1)], {"cut_off"})


def test_sacred_gives_both_phases_and_its_nested_configuration():
    record = read_one(files_in(SAMPLES / "sacred"))
    assert described(record) == ("iql", "CartPole-v1", 3)
    assert record.info.params == {"env": {"walls": 2}, "lr": 0.0005}
    assert (curve(record)[-1], curve(record, "eval")[-1]) == ((3000, 3), (3000, 30))


RETURN = "charts/episodic_return"
HISTORY = [
    {"_step": 0, "_timestamp": 1.7e9, "_runtime": 1, "global_step": 20, RETURN: 20},
    {"_step": 1, "_timestamp": 1.8e9, "_runtime": 2, "global_step": 30, "losses": {"td": 0.5}},
    {"_step": 2, "_timestamp": 1.9e9, "_runtime": 3, "global_step": 55, RETURN: 35},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("wandb-history.jsonl", "".join(json.dumps(row) + "\n" for row in HISTORY)),
        ("history.csv", pd.json_normalize(HISTORY, sep="/").to_csv()),
        ("history.jsonl", pd.DataFrame(HISTORY).to_json(orient="records", lines=True)),
    ],
    ids=["as logged", "csv", "from pandas"],
)
def test_a_wandb_history_takes_its_configuration_and_the_scripts_own_steps(name, content):
    folder = "project/wandb/run-20240131_120000-1a2b3c4d/files"
    others = {
        "config.yaml": (SAMPLES / "wandb/config.yaml").read_bytes(),
        "wandb-summary.json": json.dumps(HISTORY[-1]),
    }
    record = read_one({f"{folder}/{n}": c for n, c in {name: content, **others}.items()})
    assert described(record) == ("c51", "CartPole-v1", 2)
    assert record.info.params == {"learning_rate": 1e-5}
    assert curve(record) == [(20, 20), (55, 35)]
    assert record.episodes["train"].elapsed.tolist() == [1, 3]
    assert record.metrics["losses/td"].value.tolist() == [0.5]


def test_wandbs_count_of_calls_is_asked_about():
    files = {"dqn/Pong/history.jsonl": '{"_step": 7, "return": 1}\n{"_step": 90, "return": 2}\n'}
    assert asked(files) == {"step_scale"}


@pytest.mark.parametrize("log", ["progress.csv", "result.json", "events.*", "*"])
def test_each_form_of_a_tune_trial_gives_the_same_one_run(log):
    record = read_one(files_in(SAMPLES / "ray", log, "params.json"))
    assert described(record) == ("PPO", "CartPole-v1", 5)
    assert record.info.params == {"lr": 0.000125, "model": {"fcnet_hiddens": [64]}}
    assert (curve(record), curve(record, "eval")[-1]) == ([(8000, 20), (12000, 30)], (12000, 300))
    assert (record.info.already_means, codes(record)) == (True, set())


def test_a_trials_folder_tells_what_was_varied_where_no_file_does():
    assert read_one(files_in(SAMPLES / "ray", "events.*")).info.params == {"lr": 0.0001}


def test_bsuites_sampled_episodes_each_stand_for_their_stretch():
    record = read_one({f"a2c/{name}": c for name, c in files_in(SAMPLES / "bsuite").items()})
    assert (record.info.label, record.info.environment_params) == ("a2c", {"size": 12})
    assert record.info.already_means
    assert curve(record)[-1] == (480, pytest.approx(0.99))


def test_every_form_of_sb3s_logger_gives_the_same_one_run(tmp_path):
    logger = configure(str(tmp_path / "ppo_CartPole-v1"), ["csv", "json", "tensorboard", "log"])
    for step, mean in ((2048, 21.5), (4096, 30.25)):
        logger.record("time/total_timesteps", step, exclude="tensorboard")
        logger.record("rollout/ep_rew_mean", mean)
        logger.dump(step)
    logger.close()
    for form in ("*.csv", "*.json", "events.*", "*"):
        record = read_one(files_in(tmp_path / "ppo_CartPole-v1", form))
        assert (curve(record), record.info.already_means) == ([(2048, 21.5), (4096, 30.25)], True)


def test_cleanrls_final_evaluation_is_at_the_last_step_and_its_lengths_are_frames(tmp_path):
    series = {
        "charts/episodic_return": [(800, -21), (1700, -20)],
        "charts/episodic_length": [(800, 3200), (1700, 3600)],
        "losses/td_loss": [(1900, 0.5)],
        "eval/episodic_return": list(enumerate(range(10))),
    }
    for rate in (1e-4, 1e-3):
        arguments = {"exp_name": "dqn_atari", "seed": 1, "env_id": "PongNoFrameskip-v4"}
        write_events(tmp_path / "runs" / str(rate), series, arguments | {"learning_rate": rate})
    first, second = (run.record for run in read(files_in(tmp_path / "runs")).runs)
    assert (first.info.params, second.info.params) == (
        {"learning_rate": 1e-4},
        {"learning_rate": 1e-3},
    )
    assert curve(first, "eval") == [(1900, value) for value in range(10)]
    assert (first.episodes["train"].length.tolist(), first.info.frames_per_step) == ([800, 900], 4)


def test_a_series_of_steps_replaces_a_count_of_iterations(tmp_path):
    series = {"Train_AverageReturn": enumerate([5, 6, 7]), "taken": enumerate([1010, 2020, 3030])}
    write_events(tmp_path / "pg_CartPole-v1", series)
    files = files_in(tmp_path / "pg_CartPole-v1")
    assert asked(files) == {"step_scale"}
    assert "step_column" in asked(files, step_column="nonsense")
    assert curve(read_one(files, step_column="taken")) == [(1010, 5), (2020, 6), (3030, 7)]


@pytest.mark.parametrize("overrides", [{}, {"tag": "episode_return"}])
def test_a_folder_of_losses_is_skipped_and_a_greedy_evaluation_joins_its_agent(tmp_path, overrides):
    for name, tag in (
        ("train", "episode_return"),
        ("greedy-eval", "episode_return"),
        ("learner", "loss"),
    ):
        write_events(tmp_path / "runs" / f"CartPole-v1-DQN-{name}", {tag: [(10, 1)]})
    contents = read(files_in(tmp_path / "runs"), **overrides)
    [run] = contents.runs
    assert (run.record.info.label, set(run.record.episodes)) == ("DQN", {"train", "eval"})
    assert (contents.questions, reasons(contents)) == (
        [],
        "has nothing named for returns, only 'loss'",
    )


def test_baselines_train_and_test_logs_are_the_two_phases_of_each_run():
    log = "eprewmean,misc/serial_timesteps,misc/total_timesteps\nnan,1,64\n{},2,128\n"
    files = {
        f"hard-run{run}/progress-coins-{phase}.csv": log.format(run + value)
        for run in (0, 1)
        for phase, value in (("train", 8), ("test", 4))
    }
    records = [run.record for run in read(files, environment="coins").runs]
    assert [(*described(r), curve(r), curve(r, "eval")) for r in records] == [
        ("hard", "coins", None, [(128, 8)], [(128, 4)]),
        ("hard", "coins", None, [(128, 9)], [(128, 5)]),
    ]


def test_baselines_events_count_updates_and_hold_the_steps_as_a_series(tmp_path):
    series = {"eprewmean": [(1, 5), (2, 6)], "misc/total_timesteps": [(1, 64), (2, 128)]}
    write_events(tmp_path / "ppo2_Pong", series)
    assert curve(read_one(files_in(tmp_path / "ppo2_Pong"))) == [(64, 5), (128, 6)]


def test_spinning_up_needs_no_answers_and_its_logger_is_no_parameter():
    log = "Epoch\tAverageEpRet\tMaxEpRet\tAverageTestEpRet\tEpLen\tTotalEnvInteracts\n"
    log += "0\t5\t9\t7\t40\t4000\n"
    config = {"gamma": 0.99, "seed": 10, "logger": {"<EpochLogger at 0x7f>": {}}}
    folder = "data/sac_Ant-v4/sac_Ant-v4_s10"
    record = read_one({f"{folder}/progress.txt": log, f"{folder}/config.json": json.dumps(config)})
    assert (described(record), record.info.params) == (("sac", "Ant-v4", 10), {"gamma": 0.99})
    assert (curve(record), curve(record, "eval")) == ([(4000, 5)], [(4000, 7)])


@pytest.mark.parametrize(("trained", "phases"), [(3, {"train", "eval"}), (-1, {"eval"})])
def test_dqn_zoo_counts_frames_and_minus_one_marks_no_training(trained, phases):
    log = "frame,eval_episode_return,train_episode_return,environment_name,seed\n"
    record = read_one({"iqn.csv": f"{log}0,1,{trained},pong,4\n1000000,8,{trained},pong,4\n"})
    assert (curve(record, "eval"), set(record.episodes)) == ([(0, 1), (250_000, 8)], phases)
    assert (record.info.already_means, record.info.frames_per_step) == (True, 4)


def test_tianshous_benchmarks_are_means_of_evaluations():
    rows = [{"env_step": 5000, "rew": 1.5, "rew_std": 1, "Agent": name} for name in ("PPO", "SAC")]
    records = [run.record for run in read({"Ant-v4/result.json": json.dumps(rows)}).runs]
    assert [(r.info.label, r.info.already_means, curve(r, "eval")) for r in records] == [
        ("PPO", True, [(5000, 1.5)]),
        ("SAC", True, [(5000, 1.5)]),
    ]


@pytest.mark.parametrize("seeds", [({"seed": 0}, {"seed": 1}), ({}, {})])
def test_dreamers_gzipped_scores_give_a_run_for_each_object(seeds):
    run = {"task": "atari_bank_heist", "method": "v3", "xs": [400, 800]}
    runs = [run | seed | {"ys": [1, place]} for place, seed in enumerate(seeds)]
    files = {"scores.json.gz": gzip.compress(json.dumps(runs).encode())}
    assert asked(files) == {"unit"}
    records = [run.record for run in read(files, unit="frames", frames_per_step=4).runs]
    assert [curve(record)[-1] for record in records] == [(200, 0), (200, 1)]
    assert described(records[1]) == ("v3", "bank_heist", seeds[1].get("seed"))


FRAME = pd.DataFrame({"step": [10, 35], "return": [1.5, 2.0]})


@pytest.mark.parametrize(
    "content",
    [
        *(FRAME.to_json(orient=orient) for orient in ("records", "columns", "split")),
        FRAME.to_json(orient="records", lines=True),
        json.dumps(FRAME.to_dict("list"), indent=2),
        FRAME.to_json(orient="records").encode("utf-16"),
    ],
)
def test_json_of_any_usual_shape_is_a_table(content):
    assert curve(read_one({"dqn/CartPole.json": content})) == [(10, 1.5), (35, 2)]


def test_json_lines_may_be_cut_off_but_not_broken_within():
    lines = FRAME.to_json(orient="records", lines=True)
    record = read_one({"dqn/CartPole.jsonl": lines + '{"step": 50, "retu'})
    assert (len(curve(record)), codes(record)) == (2, {"cut_off"})
    with pytest.raises(InvalidInput, match=r"is not JSON: .* line 1"):
        read({"dqn/CartPole.jsonl": '{"step": 5, return}\n' + lines})


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("MAX_ROWS", "a.jsonl", '{"step": 1, "return": 1}\n' * 21),
        ("MAX_ROWS", "a.json", json.dumps({"steps": [1] * 21, "returns": [1] * 21})),
        ("MAX_COLUMNS", "a.jsonl", "".join(f'{{"return": 1, "m{n}": 1}}\n' for n in range(21))),
        ("MAX_CELLS", "a.jsonl", "".join(f'{{"return{n}": 1, "return": 1}}\n' for n in range(5))),
        ("MAX_ROWS", "mlruns/1/a/metrics/return", "1700000000000 1 1\n" * 21),
        (
            "MAX_ROWS",
            "1/metrics.json",
            json.dumps({"return": {"steps": [1] * 21, "values": [1] * 21}}),
        ),
        ("MAX_UNPACKED_BYTES", "a.jsonl.gz", gzip.compress(b" " * 21, mtime=0)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_limits_hold_for_each_format(monkeypatch, limit, name, content):
    monkeypatch.setattr(limits, limit, 20)
    with pytest.raises(TooLarge):
        read({f"dqn/Pong/{name}": content})


def test_a_bare_array_needs_its_steps_and_takes_the_seed_from_its_name():
    files = {f"TD3_Ant-v4_{seed}.npy": npy([seed, 5.0, 6.0]) for seed in (0, 3)}
    assert asked(files) == {"step_scale"}
    records = [run.record for run in read(files, step_scale=5000, points="means").runs]
    assert described(records[1]) == ("TD3", "Ant-v4", 3)
    assert curve(records[1]) == [(0, 3), (5000, 5), (10_000, 6)]


def test_arrays_beside_a_pair_are_skipped():
    pair = {"frame_count_Pong.npy": npy(range(400, 2400, 400)), "tot_rew_Pong.npy": npy(range(5))}
    others = {
        "clip_rew_Pong.npy": npy([0, 0]),
        "Cov_Pong.npy": b"",
        "E_Pong.npy": npy([[1, 2]] * 6),
    }
    contents = read({f"bdqn/{n}": c for n, c in (pair | others).items()}, frames_per_step=4)
    [run] = contents.runs
    assert (run.record.info.label, curve(run.record)[-1]) == ("bdqn", (500, 4))
    assert not run.record.info.already_means
    assert {skipped.file for skipped in contents.skipped} == {f"bdqn/{name}" for name in others}


LOG = "step,return\n10,1\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("losses.csv", "step,critic_loss\n1,0.5\n"),
        ("ragged.csv", "step,critic_loss\n1,0.5,3\n"),
        ("notes.csv", "who,what\nRené,late\n".encode("latin-1")),
        ("final.csv", "game,score\nPong,21\n"),
        ("results.json", '{"mean_reward": 20, "steps": 100}'),
        ("broken.json", '{"a": ['),
        ("deep.json", "[" * 100_000),
        ("config.yaml", "a: [1"),
        ("study.db", b"SQLite format 3"),
        ("weights.npz", b"PK"),
        ("dqn_weights.npy", npy([1.0, 2, 3])),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_with_no_results_is_listed_and_never_blocks(name, content):
    contents = read({"dqn/Pong/log.csv": LOG, f"dqn/Pong/{name}": content})
    assert (len(contents.runs), contents.questions) == (1, [])
    assert f"dqn/Pong/{name}" in {skipped.file for skipped in contents.skipped}


def test_columns_that_hold_no_numbers_are_listed_and_never_block():
    log = "step,return,reward_by_policy,hist_rewards,loss\n"
    log += '10,1,{},"[1, 2]",1\n30,2,{},[3],2\n45,3,{},[],oops\n'
    contents = read({"dqn/Pong.csv": log})
    assert curve(contents.runs[0].record) == [(10, 1), (30, 2), (45, 3)]
    assert "columns 'reward_by_policy', 'hist_rewards' and 'loss'" in reasons(contents)


def test_a_shared_file_of_configuration_never_gives_runs_one_seed():
    config = {"dqn/Pong/config.json": '{"seed": 0, "lr": 0.1}'}
    two = read({"dqn/Pong/a.csv": LOG, "dqn/Pong/b.csv": LOG.replace(",1", ",2"), **config})
    assert [run.record.info.seed for run in two.runs] == [None, None]
    one = read_one({"dqn/Pong/seed4.csv": LOG, **config})
    assert (one.info.seed, one.info.params) == (4, {"lr": 0.1})


def test_dopamine_files_of_one_game_are_different_variants():
    rows = '[{"Iteration": 0, "Value": %d, "Agent": "DQN"}]'
    contents = read({f"{name}.json": rows % n for n, name in enumerate(["pong", "pong_CNN"])})
    assert [run.record.info.params for run in contents.runs] == [{}, {"variant": "CNN"}]
