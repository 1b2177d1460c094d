import json

import pytest

from foray.client.launch_files import MAX_BYTES, read_launch
from foray.errors import ForayError

LAUNCH = {
    "name": "2024",
    "agents": [{"algorithm": "ddqn", "label": "ε", "params": {"learning_rate": 0.0001}}],
    "seeds": [9, 10],
    "tags": ["1.10", "no"],
    "steps": 5_000_000,
}
YAML = """\
name: 2024  # a year
agents:
  - algorithm: ddqn
    label: ε
    params: {learning_rate: 1e-4}
seeds: [09, 010]
tags: [1.10, no]
notes:
steps: 5e6
"""


def read(tmp_path, content):
    path = tmp_path / "launch.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_launch(path)


@pytest.mark.parametrize(
    "content",
    [
        YAML,
        YAML.replace("5e6", "5_000_000").replace("1e-4", "1.0E-04"),
        "---\n" + YAML.replace("\n", "\r\n"),
        YAML.encode("utf-8-sig"),
        YAML.encode("utf-16"),
        json.dumps(LAUNCH, indent="\t"),
        json.dumps(LAUNCH).encode("utf-8-sig"),
        "# with a trailing comma\n" + json.dumps(LAUNCH).replace("10]", "10,]"),
    ],
)
def test_files_as_people_write_them_give_one_launch(tmp_path, content):
    assert read(tmp_path, content) == LAUNCH


def test_merged_fields_may_be_replaced(tmp_path):
    text = "agents:\n- &a {algorithm: ddqn, label: a}\n- {<<: *a, label: b}"
    assert read(tmp_path, text)["agents"][1] == {"algorithm": "ddqn", "label": "b"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "must hold fields"),
        ("steps: 1\nsteps: 2", "'steps' is given twice"),
        ('{"steps": 1, "steps": 2}', "'steps' is given twice"),
        ("agents:\n\t- ddqn", "line 2"),
        ("name:\xa0a\nsteps: 1", r"near 'name:\\xa0a'"),
        ("grid: {period: [1,000, 10,000]}", "no comma in them"),
        ("name: é".encode("latin-1"), "not UTF-8"),
        ("name: !!python/object/apply:os.getpid []", "python/object"),
        ("seeds: &again [*again]", "over 200,000 values"),
        ("[" * 5_000, "nested too deeply"),
        (" " * (MAX_BYTES + 1), "over 1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_file_names_its_cause(tmp_path, content, cause):
    with pytest.raises(ForayError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n  // the baseline\n  "steps": 1\n}', "line 2 is not JSON: it allows no comments"),
        ('{\n  "steps": 1 // short\n}', "line 2 is not JSON: it allows no comments"),
        ('/* a study */ {"steps": 1}', "line 1 is not JSON: it allows no comments"),
        ('{\n  "steps": 1\n  "seeds": [0]\n}', "line 3 is not JSON: Expecting ','"),
    ],
)
def test_a_broken_json_launch_gets_an_error_about_json(tmp_path, content, cause):
    (tmp_path / "launch.json").write_text(content)
    with pytest.raises(ForayError, match=cause):
        read_launch(tmp_path / "launch.json")


def test_dates_and_times_stay_text(tmp_path):
    assert read(tmp_path, "params: {day: 2024-01-31, at: 1:30}") == {
        "params": {"day": "2024-01-31", "at": "1:30"}
    }
