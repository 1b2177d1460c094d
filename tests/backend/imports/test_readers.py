"""Dopamine, SB3, TensorBoard and NumPy, on files small enough to work out by hand."""

import io
import json
import struct

import numpy as np
import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from foray.errors import InvalidInput, TooLarge
from tests.support.uploads import asked, codes, curve, npy, npz, read, read_one

ZOO = "dqn/PongNoFrameskip-v4_1"
PROGRESS = (
    "time/total_timesteps,rollout/ep_rew_mean,train/loss,eval/mean_reward\n"
    "100,10.5,,\n200,,,30.0\n300,12.5,0.25,\n"
)


def monitor(rows, start=100.0, environment="PongNoFrameskip-v4"):
    return f"#{json.dumps({'t_start': start, 'env_id': environment})}\nr,l,t\n{rows}"


def events(*values, began=1_000.0):
    """Each value is a step, and the fields of a summary's value."""
    content = io.BytesIO()
    for step, value in values:
        event = Event(wall_time=began + step, step=step, summary={"value": [value]})
        RecordWriter(content).write(event.SerializeToString())
    return content.getvalue()


def scalars(tag, points, **options):
    values = ((step, {"tag": tag.encode(), "simple_value": value}) for step, value in points)
    return events(*values, **options)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3]], ids=["by run", "by iteration"])
def test_the_kth_row_of_a_dopamine_iteration_belongs_to_run_k(order):
    rows = [{"Iteration": i % 2, "Value": i, "Agent": "C51"} for i in order]
    first, second = (found.record for found in read({"bankheist.json": json.dumps(rows)}).runs)
    assert curve(first) == [(250_000, 0), (500_000, 1)]
    assert curve(second) == [(250_000, 2), (500_000, 3)]
    assert first.info.already_means
    assert first.info.environment_params == {"sticky_actions": 0.25, "frames_per_step": 4}


def test_dopamine_off_atari_asks_how_long_an_iteration_is():
    files = {"data.json": '\ufeff[{"iteration": 0, "value": 1.5, "agent": "SAC"}]'}
    assert asked(files) == {"environment"}
    assert asked(files, environment="Hopper-v2") == {"step_scale"}
    assert curve(read_one(files, environment="Hopper-v2", step_scale=1000)) == [(1000, 1.5)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"Iteration": 1, "Agent": "A"}]', "row 2 has no Value"),
        ('{"Iteration": 1, "Value": "1,5", "Agent": "A"}]', "'1,5' is not a JSON number"),
        ('{"Iteration": 1, "Value": 1, "Agent": null}]', "row 2 has an empty Agent"),
        ('{"Iteration": 1, "Val', "is not JSON"),
    ],
)
def test_a_broken_dopamine_row_is_named(row, cause):
    with pytest.raises(InvalidInput, match=cause):
        read({"pong.json": '[{"Iteration": 0, "Value": 1, "Agent": "A"},' + row})


def test_monitors_merge_by_clock_and_count_frames_while_evaluations_count_steps():
    record = read_one(
        {
            f"{ZOO}/0.monitor.csv": monitor("1,400,1.0\n3,800,9.0\n"),
            f"{ZOO}/1.monitor.csv": monitor("2,40,1.0\n", start=105.0),
            f"{ZOO}/1.monitor (1).csv": monitor("2,40,1.0\n", start=105.0),
            f"{ZOO}/evaluations.npz": npz(timesteps=[200], results=[[5, 6]], ep_lengths=[[40, 80]]),
        }
    )
    assert curve(record) == [(100, 1), (110, 2), (310, 3)]
    assert curve(record, "eval") == [(200, 5), (200, 6)]
    assert record.episodes["eval"].length.tolist() == [10, 20]
    assert (record.info.label, record.info.frames_per_step) == ("dqn", 4)


@pytest.mark.parametrize("environment", [None, "ALE/Pong-v5"])
def test_an_atari_monitor_that_may_count_either_unit_asks(environment):
    files = {"dqn/monitor.csv": monitor("1,400,1.0\n", environment=environment)}
    assert asked(files, environment="Pong") == {"unit"}
    assert curve(read_one(files, environment="Pong", unit="steps")) == [(400, 1)]


def test_a_monitor_keeps_count_through_a_nan_a_restart_and_a_cut():
    rows = "1,10,1.5\n#N/A,10,2.5\nr,l,t\n3,10,0.5\n4,1"
    record = read_one({"ppo/monitor.csv": monitor(rows, environment="CartPole-v1")})
    assert curve(record) == [(10, 1), (30, 3)]
    assert codes(record) == {"missing_values", "repeated_header", "restarted", "cut_off"}


def test_monitors_of_other_seeds_games_or_evaluation_are_not_merged():
    names = "seed1.monitor.csv", "seed2.monitor.csv", "eval.monitor.csv"
    contents = read({f"dqn/{name}": monitor(f"{i},4,1\n") for i, name in enumerate(names)})
    assert [found.record.info.seed for found in contents.runs] == [1, 2]
    assert [skipped.file for skipped in contents.skipped] == ["dqn/eval.monitor.csv"]
    with pytest.raises(InvalidInput, match="Give each run a folder"):
        read({f"dqn/{i}.monitor.csv": monitor("1,4,1\n", environment=f"G-v{i}") for i in (0, 1)})


def test_progress_gives_means_alone_and_metrics_beside_a_monitor():
    files = {"ppo/CartPole-v1/progress.csv": PROGRESS}
    alone = read_one(files)
    assert alone.info.already_means
    assert (curve(alone), curve(alone, "eval")) == ([(100, 10.5), (300, 12.5)], [(200, 30)])
    files["ppo/CartPole-v1/evaluations.npz"] = npz(timesteps=[200], results=[[20, 44]])
    assert curve(read_one(files), "eval") == [(200, 32)]
    files["ppo/CartPole-v1/monitor.csv"] = monitor("9,9,1\n", environment="CartPole-v1")
    whole = read_one(files)
    assert (curve(whole), whole.info.already_means) == ([(9, 9)], False)
    assert curve(whole, "eval") == [(200, 20), (200, 44)]
    assert set(whole.metrics) == {"rollout/ep_rew_mean", "train/loss", "eval/mean_reward"}


def test_yaml_tags_are_read_as_data_and_never_run(tmp_path):
    made = tmp_path / "made"
    config = f"hook: !!python/object/apply:os.mkdir ['{made}']\nact: !!python/name:nn.ReLU ''\n"
    arguments = "!!python/object/apply:collections.OrderedDict\n- - [algo, qrdqn]\n  - [seed, 7]\n"
    files = {
        f"{ZOO}/0.monitor.csv": monitor("1,4,1\n"),
        f"{ZOO}/Pong/config.yml": config,
        f"{ZOO}/Pong/args.yml": arguments,
    }
    info = read_one(files).info
    assert info.params == {"hook": [str(made)], "act": "nn.ReLU"}
    assert (info.label, info.seed, made.exists()) == ("qrdqn", 7, False)
    with pytest.raises(InvalidInput, match="is not plain YAML"):
        read({**files, f"{ZOO}/Pong/config.yml": "a: &a [*a, *a]"})


def test_cleanrl_events_give_the_run_its_arguments_lengths_and_metrics():
    table = b"|param|value|\n|-|-|\n|exp_name|c51|\n|seed|3|\n|env_id|Pong-v5|\n|gamma|0.99|"
    text = {"tag": b"hyperparameters/text_summary", "tensor": {"dtype": 7, "string_val": [table]}}
    loss = {"tag": b"losses/td", "tensor": {"dtype": 1, "tensor_content": struct.pack("<f", 0.5)}}
    content = events((0, text), (5, loss))
    content += scalars("charts/episodic_return", [(10, 1), (30, 2)])
    content += scalars("charts/episodic_length", [(10, 10), (30, 20)])
    record = read_one({"events.out.tfevents.1": content})
    assert (record.info.label, record.info.seed, record.info.params) == ("c51", 3, {"gamma": 0.99})
    assert curve(record) == [(10, 1), (30, 2)]
    assert record.episodes["train"].length.tolist() == [10, 20]
    assert record.metrics["losses/td"].value.tolist() == [0.5]


def test_event_files_of_a_folder_are_one_run_through_a_kill_and_a_restart():
    tag = "rollout/ep_rew_mean"
    record = read_one(
        {
            "Pong/PPO_1/events.out.tfevents.2": scalars(tag, [(30, 5), (40, 6)], began=2_000),
            "Pong/PPO_1/events.out.tfevents.1": scalars(tag, [(10, 1), (30, 3), (35, 4), (39, 0)])[
                :-9
            ],
        }
    )
    assert curve(record) == [(10, 1), (30, 5), (40, 6)]
    assert (record.info.already_means, codes(record)) == (True, {"cut_off", "steps_go_back"})


def test_a_runs_train_and_eval_folders_are_joined():
    record = read_one(
        {
            f"CartPole-v1-DQN-{phase}/events.out.tfevents.1": scalars("return", [(10, value)])
            for phase, value in (("train", 1), ("eval", 2))
        }
    )
    assert (curve(record), curve(record, "eval")) == ([(10, 1)], [(10, 2)])


def test_an_unknown_tag_is_asked_about():
    files = {"dqn/Pong/events.out.tfevents.1": scalars("game/points", [(400, 1)])}
    assert asked(files) == {"tag"}
    assert asked(files, tag="game/points") == {"unit", "points"}
    answers = {"tag": "game/points", "unit": "frames", "frames_per_step": 4, "points": "episodes"}
    assert curve(read_one(files, **answers)) == [(100, 1)]


def test_a_damaged_event_is_refused_rather_than_misread():
    content = bytearray(scalars("return", [(10, 1), (20, 2)]))
    content[20] ^= 1
    with pytest.raises(InvalidInput, match="fails its checksum"):
        read({"dqn/Pong/events.out.tfevents.1": bytes(content)})


@pytest.mark.parametrize(
    ("files", "overrides"),
    [
        ({"dqn_steps.npy": npy([10, 20, 30]), "dqn_returns.npy": npy([1.0, 2, 3])}, {}),
        ({"dqn.npz": npz(timesteps=[10, 20, 30], rewards=[1, 2, 3])}, {}),
        ({"dqn.npz": npz(arr_0=[10, 20, 30], arr_1=[1, 2, 3])}, {"points": "episodes"}),
        ({"dqn.npy": npy([[10, 1], [20, 2], [30, 3]])}, {"points": "episodes"}),
        (
            {"dqn/a.npy": npy([10, 20, 30]), "dqn/b.npy": npy([1, 2, 3])},
            {"step_column": "a", "return_column": ["b"], "points": "episodes"},
        ),
    ],
)
def test_a_pair_of_arrays_is_a_run(files, overrides):
    record = read_one(files, environment="CartPole-v1", **overrides)
    assert curve(record) == [(10, 1), (20, 2), (30, 3)]


def test_nan_that_pads_a_shorter_run_is_no_point():
    files = {"dqn_pong.npz": npz(steps=[10, 20], returns=[[1, 2], [3, np.nan]])}
    short = read(files).runs[1].record
    assert (curve(short), codes(short), short.info.status) == ([(10, 3)], set(), "succeeded")


def test_each_row_of_an_array_of_returns_is_a_run():
    contents = read({"dqn_pong.npz": npz(steps=[10, 20], returns=[[1, 2], [3, 4], [5, 6]])})
    assert [curve(found.record)[-1] for found in contents.runs] == [(20, 2), (20, 4), (20, 6)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npz(steps=[1], returns=np.array([{}], object)), "pickled objects"),
        (npz(steps=[1, 2], returns=[1, 2, 3]), r"shape \(2,\) and returns has \(3,\)"),
        (npz(steps=[1], returns=[1])[:-30], "cannot be read"),
        (b"\x80\x04K\x01.", "cannot be read"),
        (npy([1.0]).replace(b"}", b"("), "cannot be read"),
        (npy([1.0]).replace(b"(1,), }" + b" " * 14, b"(100000000000000,), }"), "cannot be read"),
    ],
    ids=["objects", "shapes", "cut", "pickle", "header", "huge shape"],
)
def test_pickled_or_broken_arrays_are_refused(content, cause):
    with pytest.raises((InvalidInput, TooLarge), match=cause):
        read({"dqn_pong.npz": content})


@pytest.mark.parametrize("table", ["r,l,t\n1,10,\n2,30,\n", "r,l\n1,10\n2,30\n"])
def test_a_monitor_with_no_times_imports_and_its_times_stay_unknown(table):
    record = read_one({"ppo/CartPole-v1/monitor.csv": table})
    assert curve(record) == [(10, 1), (40, 2)]
    assert np.isnan(record.episodes["train"].elapsed).all()
    files = {f"ppo/CartPole-v1/{n}.monitor.csv": f'#{{"t_start": {n}}}\n{table}' for n in (1, 2)}
    with pytest.raises(InvalidInput, match="no times under t"):
        read(files)


def test_zeros_after_the_last_event_are_a_cut():
    content = scalars("return", [(10, 1)]) + bytes(100)
    assert codes(read_one({"dqn/CartPole/events.out.tfevents.1": content})) == {"cut_off"}
