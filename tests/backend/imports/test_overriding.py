"""Which runs an override reaches: patterns, answers, corrections of some files, exclusions."""

import json

import pytest

from foray.errors import InvalidInput
from tests.support.uploads import asked, curve, monitor, read, read_one, zipped

LOG, OTHER = "step,return\n10,1\n25,2\n", "step,return\n12,3\n31,4\n"
ZOO = {
    "zoo/dqn/Enduro/0.monitor.csv": monitor("1,400,1\n5,800,2\n", "EnduroNoFrameskip-v4"),
    "zoo/ppo/CartPole/0.monitor.csv": monitor("9,9,1\n30,30,2\n", "CartPole-v1"),
}


def named(files, *fields, **overrides):
    contents = read(files, **overrides)
    assert not contents.questions
    fields = fields or ("label", "environment", "seed")
    return [tuple(getattr(run.record.info, name) for name in fields) for run in contents.runs]


def test_an_answer_reaches_only_the_runs_that_were_asked_about():
    files = {**ZOO, "results.csv": LOG}
    assert asked(files) == {"environment", "label"}
    assert named(files, environment="Pong", label="mine") == [
        ("dqn", "EnduroNoFrameskip-v4", None),
        ("ppo", "CartPole-v1", None),
        ("mine", "Pong", None),
    ]


def test_answers_on_units_and_points_leave_the_runs_that_state_them():
    sparse = "iteration,return\n" + "".join(f"{n},{n}\n" for n in range(1, 6))
    files = {**ZOO, "mine/Pong.csv": sparse}
    answers = {"step_scale": 2_000, "unit": "frames", "frames_per_step": 2, "points": "means"}
    assert named(files, "step", "frames_per_step", "already_means", **answers) == [
        (300, 4, False),
        (39, None, False),
        (5_000, 2, True),
    ]


def test_an_override_that_nothing_asked_for_replaces_what_the_files_say():
    assert named({"dqn/Pong/seed1.csv": LOG}, environment="Breakout", label="b", seed=4) == [
        ("b", "Breakout", 4)
    ]


def test_one_environment_never_stands_for_several_that_the_files_name():
    [question] = read(ZOO, environment="Pong").questions
    assert (question.field, "CartPole-v1 and Enduro" in question.message) == ("environment", True)


def test_a_named_column_holds_for_the_files_that_have_it():
    files = {"a/Pong.csv": "step,ours,theirs\n10,5,6\n", "b/Pong.csv": LOG}
    contents = read(files, return_column=["ours"], points="episodes")
    assert [curve(run.record) for run in contents.runs] == [[(10, 5)], [(10, 1), (25, 2)]]
    assert any("b/Pong.csv has no such return_column" in n.message for n in contents.warnings)


@pytest.mark.parametrize(
    ("files", "overrides", "field"),
    [
        ({"dqn/Pong.csv": LOG}, {"step_column": "nonsense"}, "step_column"),
        (ZOO, {"length_column": "nonsense"}, "length_column"),
        (ZOO, {"exclude": ["*.cvs"]}, "exclude"),
        (ZOO, {"corrections": [{"files": "a2c", "seed": 1}]}, "corrections"),
        (ZOO, {"corrections": [{"files": "dqn", "run": 1, "seed": 1}]}, "corrections"),
        ({"dqn/Pong.csv": "step,return,eval_return\n10,1,2\n"}, {"phase": "eval"}, "phase"),
    ],
)
def test_an_override_that_cannot_be_obeyed_is_refused(files, overrides, field):
    assert asked(files, **overrides) == {field}


def test_a_run_folder_takes_corrections_and_refuses_what_it_cannot_obey():
    info = {"format_version": 1, "algorithm": "a", "label": "a", "environment": "Pong"}
    files = {
        "run/run.json": json.dumps(info),
        "run/episodes.csv": "phase,index,step,return,length,elapsed\ntrain,0,5,1,,\n",
        "run/metrics.csv": "name,step,value\n",
    }
    run = read_one(files, label="old {label}", frames_per_step=4, points="means").info
    assert (run.label, run.frames_per_step, run.already_means) == ("old a", 4, True)
    assert asked(files, step_scale=10) == {"step_scale"}


def test_corrections_reach_their_files_and_runs_alone():
    files = {**ZOO, "a/results.csv": LOG, "b/wide.csv": "step,seed_0,seed_1\n10,1,2\n"}
    corrections = [
        {"files": "a", "environment": "Pong", "params": {"lr": 0.1}},
        {"files": "*/wide.csv", "environment": "Breakout", "label": "w", "points": "means"},
        {"files": "/b/wide.csv", "run": 1, "label": "{label}2", "seed": None},
    ]
    assert named(files, "label", "environment", "seed", "params", corrections=corrections)[2:] == [
        ("a", "Pong", None, {"lr": 0.1}),
        ("w", "Breakout", 0, {}),
        ("w2", "Breakout", None, {}),
    ]


def test_correcting_the_only_run_that_asked_does_not_pass_the_answer_to_the_others():
    corrections = [{"files": "/dqn.csv", "run": 0, "environment": "Breakout"}]
    found = named(
        {**ZOO, "dqn.csv": LOG}, "environment", environment="Pong", corrections=corrections
    )
    assert found == [("EnduroNoFrameskip-v4",), ("CartPole-v1",), ("Breakout",)]


def test_an_excluded_file_is_listed_and_never_read():
    files = {"e.zip": zipped({"dqn/Pong.csv": LOG, "old/Pong.csv": "step,return\n1,x\n"})}
    contents = read(files, exclude=["old"])
    assert len(contents.runs) == 1
    assert [(s.file, s.reason) for s in contents.skipped] == [("e/old/Pong.csv", "is excluded")]


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{label}/{environment}/seed{seed}", "x/ours v2/maze/seed3.csv", ("ours v2", "maze", 3)),
        ("{label}/{environment}/seed{seed}", "dqn/a/maze/seed3/log.csv", ("a", "maze", 3)),
        ("{environment}/{label}/{seed}/*.csv", "pong/ppo/12/log.csv", ("ppo", "pong", 12)),
        ("{environment}-{label}_s{seed}", "maze-dqn_small_s2.csv", ("dqn_small", "maze", 2)),
        ("{label}/*_{seed}", "run/Pong_7.csv", ("run", "Pong", 7)),
    ],
)
def test_a_pattern_names_each_run(pattern, path, expected):
    assert named({path: LOG}, pattern=pattern) == [expected]


def test_a_pattern_gives_parameters_and_a_label_builds_on_it():
    files = {"a/0.1/maze.csv": LOG, "a/1e-3/maze.csv": OTHER}
    given = {"pattern": "{label}/{params.lr}/{environment}", "label": "{label} (old)"}
    assert named(files, "label", "params", **given) == [
        ("a (old)", {"lr": 0.1}),
        ("a (old)", {"lr": 0.001}),
    ]


def test_a_file_that_does_not_fit_the_pattern_is_asked_about():
    files = {"a/maze/seed1.csv": LOG, "dqn/Pong.csv": OTHER}
    [question] = read(files, pattern="{label}/{environment}/seed{seed}").questions
    assert (question.field, question.message.split()[0]) == ("pattern", "dqn/Pong.csv")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("{enviroment}", "Did you mean 'environment'"),
        ("{label}/{label}", "twice"),
        ("{label/x", "brace"),
        ("logs/*", "names nothing"),
    ],
)
def test_a_faulty_pattern_is_explained(pattern, cause):
    with pytest.raises(InvalidInput, match=cause):
        read({"dqn/Pong.csv": LOG}, pattern=pattern)


def test_folders_that_give_one_label_are_asked_about():
    files = {"mine/tuned/Pong.csv": LOG, "theirs/tuned/Pong.csv": OTHER}
    assert asked(files) == {"label"}
    assert named(files, "label", label="tuned") == [("tuned",), ("tuned",)]
    assert named(files, "label", pattern="{label}/tuned") == [("mine",), ("theirs",)]


def test_different_runs_are_never_made_one_seed():
    files = {"dqn/Pong/1/log.csv": LOG, "dqn/Pong/2/log.csv": OTHER}
    assert named(files, "seed") == [(None,), (None,)]
    assert asked(files, seed=0) == {"seed"}
    two_agents = {"dqn/Pong/seed0.csv": LOG, "ppo/Pong/seed0.csv": OTHER}
    assert asked(two_agents, label="old") == {"seed"}
