import pytest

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
    assert curve(read_one(files, step_scale=1000)) == [(0, 1), (1000, 2), (2000, 3)]
    assert codes(read_one({"pong.csv": "Step,a-1 - return\n10,1\n90,2\n"})) == {"wandb_step"}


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
    assert asked({"CartPole/PPO_1.csv": table}) == {"points"}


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
