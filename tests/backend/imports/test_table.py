import pytest

from foray.errors import InvalidInput
from tests.support.uploads import asked, codes, curve, read, read_one


def described(contents):
    assert not contents.questions
    infos = [(found.record.info, curve(found.record)) for found in contents.runs]
    return [(info.environment, info.label, info.seed, points) for info, points in infos]


def test_a_long_table_gives_a_run_for_each_game_agent_and_seed():
    table = (
        "Game,Algorithm,Seed,Step,Episode Return\n"
        "Pong,My DQN,0,10,1\nPong,My DQN,1,12,2\npong,my\u00a0dqn ,0,20,3\nHopper-v4,sac,0,5,4\n"
    )
    assert described(read({"all.csv": table})) == [
        ("Pong", "My DQN", 0, [(10, 1), (20, 3)]),
        ("Pong", "My DQN", 1, [(12, 2)]),
        ("Hopper-v4", "sac", 0, [(5, 4)]),
    ]


def test_a_wandb_chart_gives_a_run_for_each_column():
    tag = "charts/episodic_return"
    first, second = "Pong-v5__ppo__1__170", "Pong-v5__dqn__2__171"
    table = (
        f'"global_step","{first} - _step","{first} - {tag}","{first} - {tag}__MIN",'
        f'"{second} - {tag}"\n'
        '"100","0","-20","-20",""\n"150","","","","-21"\n"200","1","-19","-19",""\n'
    )
    assert described(read({"wandb_export_2024.csv": table})) == [
        ("ALE/Pong-v5", "ppo", 1, [(100, -20), (200, -19)]),
        ("ALE/Pong-v5", "dqn", 2, [(150, -21)]),
    ]


def test_a_wandb_step_that_counts_calls_is_not_taken_for_steps():
    files = {"pong.csv": "Step,a-1 - return\n0,1\n1,2\n2,3\n"}
    assert asked(files) == {"step_scale"}
    assert curve(read_one(files, step_scale=1000, points="means")) == [(0, 1), (1000, 2), (2000, 3)]
    assert asked({"pong.csv": "Step,a-1 - return\n10,1\n90,2\n"}) == {"step_scale"}


def test_a_wide_table_asks_what_its_values_are():
    files = {"ppo/Pong.csv": "step,seed_0,seed_1\n10,1,2\n20,3,\n"}
    assert asked(files) == {"points"}
    assert described(read(files, points="means")) == [
        ("Pong", "ppo", 0, [(10, 1), (20, 3)]),
        ("Pong", "ppo", 1, [(10, 2)]),
    ]


def test_columns_with_unknown_names_are_asked_about_and_can_be_named():
    files = {"Pong.csv": "steps,ours,theirs,loss\n10,1,2,0.5\n"}
    assert asked(files) == {"return_column"}
    contents = read(files, return_column=["Ours", "theirs"], points="episodes")
    assert described(contents) == [
        ("Pong", "ours", None, [(10, 1)]),
        ("Pong", "theirs", None, [(10, 2)]),
    ]
    [question] = read(files, return_column=["our"]).questions
    assert "Did you mean 'ours'?" in question.message


def test_a_tensorboard_download_is_read_by_the_tag_in_its_name():
    table = "Wall time,Step,Value\n1700000000.5,2048,21.5\n1700000001.5,4096,30.25\n"
    record = read_one({"run-CartPole_PPO_1-tag-rollout_ep_rew_mean.csv": table})
    assert (record.info.label, record.info.already_means) == ("PPO", True)
    assert curve(record) == [(2048, 21.5), (4096, 30.25)]
    assert asked({"Hopper-v4/PPO_1.csv": table}) == {"points"}


def test_rows_marked_by_tag_give_returns_evaluations_and_metrics():
    table = "tag,step,value\ntrain/return,10,1\nloss,10,nan\neval/return,10,5\nloss,20,0.5\n"
    record = read_one({"dqn/Pong/scalars.csv": table})
    assert (curve(record), curve(record, "eval")) == ([(10, 1)], [(10, 5)])
    assert str(record.metrics["loss"].value.tolist()) == "[nan, 0.5]"


def test_episodes_are_preferred_to_their_mean_and_evaluation_stays_apart():
    table = (
        "step,mean_reward,reward,eval_reward,predicted_reward,length\n10,1,2,,9,10\n30,2,4,7,9,20\n"
    )
    record = read_one({"dqn/Pong.csv": table})
    assert (curve(record), curve(record, "eval")) == ([(10, 2), (30, 4)], [(30, 7)])
    assert not record.info.already_means
    assert record.episodes["train"].length.tolist() == [10, 20]
    assert set(record.metrics) == {"mean_reward", "predicted_reward"}


def test_frames_are_turned_into_steps_once_their_number_is_known():
    files = {"dqn/Pong.csv": "frames,return\n400,1\n1000,2\n"}
    assert asked(files) == {"frames_per_step"}
    record = read_one(files, frames_per_step=4)
    assert curve(record) == [(100, 1), (250, 2)]
    assert record.info.environment_params == {"frames_per_step": 4}


def test_lengths_add_up_to_steps_where_a_table_has_none():
    table = "episode,reward,length\n0,1,10\n1,nan,30\n2,3,5\n"
    assert curve(read_one({"dqn/CartPole.csv": table})) == [(10, 1), (45, 3)]
    assert asked({"dqn/Pong.csv": table}) == {"unit"}
    named = {"dqn/CartPole.csv": table.replace("length", "steps")}
    assert curve(read_one(named, length_column="steps")) == [(10, 1), (45, 3)]


@pytest.mark.parametrize(
    ("path", "table", "fields"),
    [
        ("results.csv", "step,return\n10,1\n", {"environment", "label"}),
        ("dqn/Pong.csv", "iteration,return\n1,1\n", {"step_scale"}),
        ("dqn/Pong.csv", "step,return\n0.5,1\n", {"step_scale"}),
        ("dqn/Pong.csv", "episode,return\n1,1\n", {"step_column"}),
        ("dqn/Pong.csv", "step,reward_a,reward_b\n1,1,2\n", {"return_column"}),
    ],
)
def test_what_a_table_does_not_say_is_asked(path, table, fields):
    assert asked({path: table}) == fields


def test_an_override_that_merges_agents_warns_and_a_pattern_keeps_them_apart():
    files = {f"{agent}/Pong.csv": "step,return\n10,1\n" for agent in ("dqn", "ppo")}
    assert [note.code for note in read(files, label="old").warnings] == ["labels_merged"]
    contents = read(files, label="{label} (2020)")
    assert [found.record.info.label for found in contents.runs] == ["dqn (2020)", "ppo (2020)"]
    assert not contents.warnings


def test_other_files_of_a_folder_are_left_out_with_a_reason():
    others = {"a.txt": b"\xff\xfe", "b.csv": "x1,x2\n1,2\n", "c.json": "{}\n{}", "d.pkl": b"\x80"}
    contents = read({"dqn/Pong.csv": "step,return\n10,1\n", **others})
    assert len(contents.runs) == 1
    assert {skipped.file for skipped in contents.skipped} == set(others)


LOG = "dqn/CartPole-v1/log.csv"


@pytest.mark.parametrize(
    ("column", "training", "evaluation"),
    [
        ("split", "train", "valid"),
        ("split", "train", "val"),
        ("type", "Training", "Eval"),
        ("is_eval", "False", "True"),
        ("training", "1", "0"),
    ],
)
def test_evaluation_rows_are_never_taken_for_training(column, training, evaluation):
    rows = f"10,{training},1\n15,{evaluation},50\n20,{training},2\n25,{evaluation},60\n"
    record = read_one({LOG: f"step,{column},return\n{rows}"})
    assert (curve(record), curve(record, "eval")) == ([(10, 1), (20, 2)], [(15, 50), (25, 60)])


@pytest.mark.parametrize(("first", "second"), [("greedy", "sampled"), ("eval", "test")])
def test_one_phase_never_overwrites_another(first, second):
    with pytest.raises(InvalidInput, match=f"'mode' holds '{first}' and '{second}'"):
        read({LOG: f"step,mode,return\n10,{first},1\n10,{second},50\n"})


@pytest.mark.parametrize("column", ["model", "variant"])
def test_a_second_column_of_agents_tells_them_apart(column):
    table = f"algorithm,{column},step,return\ndqn,small,10,1\ndqn,big,15,5\ndqn,small,20,2\n"
    assert described(read({"Pong.csv": table})) == [
        ("Pong", "dqn small", None, [(10, 1), (20, 2)]),
        ("Pong", "dqn big", None, [(15, 5)]),
    ]
    assert (
        read_one({"Pong.csv": "label,algorithm,step,return\nmine,dqn,10,1\n"}).info.label == "mine"
    )


def test_lengths_and_counts_under_the_name_of_steps_are_asked_about():
    lengths = {LOG: "episode,steps,reward\n" + "".join(f"{n},200,-200\n" for n in range(30))}
    assert asked(lengths) == {"length_column"}
    assert curve(read_one(lengths, length_column="steps"))[-1] == (6_000, -200)
    counts = {LOG: "step,reward\n" + "".join(f"{n},5\n" for n in range(30))}
    assert asked(counts) == {"step_scale"}


def test_deviations_and_losses_in_a_wide_table_are_not_agents():
    for header in ("dqn_mean,dqn_std", "dqn_return,dqn_epsilon"):
        record = read_one({"Pong.csv": f"step,{header}\n10,1,0.5\n"})
        assert (curve(record), codes(record)) == ([(10, 1)], {"columns_left_out"})


def test_a_wandb_chart_of_something_else_is_not_taken_for_returns():
    files = {"Pong.csv": "global_step,a - rollout/ep_len_mean\n10,800\n"}
    assert asked(files) == {"tag"}
    assert curve(read_one(files, tag="rollout/ep_len_mean")) == [(10, 800)]


def test_a_space_in_a_name_does_not_part_the_columns():
    files = {LOG: "Steps (millions),Return\n1,5\n2,6\n"}
    assert asked(files) == {"step_column"}
    record = read_one(files, step_column="Steps (millions)", step_scale=1e6)
    assert curve(record) == [(1_000_000, 5), (2_000_000, 6)]


@pytest.mark.parametrize(
    "path", ["dqn/lr_{}/Pong/log.csv", "dqn_lr_{}_Pong.csv", "dqn_{}/Pong.csv", "mine/{}/Pong.csv"]
)
def test_settings_in_paths_keep_their_decimals(path):
    values = "0.001", "0.01"
    runs = read({path.format(value): "step,return\n10,1\n" for value in values}).runs
    labels = [found.record.info.label for found in runs]
    assert [label[:3] for label in labels] == [path[:3]] * 2
    assert [label.endswith(value) for label, value in zip(labels, values, strict=True)] == [
        True
    ] * 2


def test_a_tasks_name_gives_the_environment_and_its_parameters():
    table = (
        "task,label,step,return\nDeepSea(size=20),a,20,0\nDeepSea(size=8),a,8,0\nMaze(n=2),a,8,0\n"
    )
    infos = [found.record.info for found in read({"all.csv": table}).runs]
    assert [(info.environment, info.environment_params) for info in infos] == [
        ("DeepSea", {"size": 20}),
        ("DeepSea", {"size": 8}),
        ("Maze(n=2)", {}),
    ]
    assert len({info.key for info in infos}) == 3
