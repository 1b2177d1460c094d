import io
import json
import zipfile

import pytest

from foray import Client
from foray.records.secrets import HIDDEN, blank_secrets
from tests.support.uploads import upload

SECRET = "hunter2"
PARAMS = {"wandb_api_key": SECRET, "db": f"postgresql://me:{SECRET}@host/runs", "key_dim": 64}
BLANKED = {"wandb_api_key": HIDDEN, "db": f"postgresql://me:{HIDDEN}@host/runs", "key_dim": 64}


@pytest.mark.parametrize(
    "given",
    [
        *({name: SECRET} for name in ("wandb_api_key", "WANDB_API_KEY", "apiKey", "hf_token")),
        *({name: SECRET} for name in ("password", "token", "AWS_SECRET_ACCESS_KEY", "db.passwd")),
        {"wandb": {"key": SECRET}},
        {"logger": {"token": SECRET}},
        {"credentials": {"nested": [SECRET]}},
        {"api_key": [SECRET]},
        {"acme_token": SECRET * 4},
        {"argv": ["--api-key", SECRET]},
        {"argv": [f"--wandb_api_key={SECRET}"]},
        {"command": f"train.py --password {SECRET}"},
        {"logger": f"{{'api_key': '{SECRET}'}}"},
        {"url": f"redis://:{SECRET}@host:6379/0"},
        {"url": f"s3://id:a/b@{SECRET}@bucket"},
        {"url": f"https://host/path?a=1&access_token={SECRET}"},
        {"url": f"https://{SECRET * 4}@host/repo.git"},
    ],
)
def test_a_secret_is_blanked_once_and_for_all(given):
    blanked = blank_secrets(given)
    assert SECRET not in json.dumps(blanked)
    assert HIDDEN in json.dumps(blanked)
    assert blank_secrets(blanked) == blanked


def test_innocent_names_and_texts_stay():
    given = {
        **dict.fromkeys(("tokens_per_batch", "key_dim", "token", "secret", "max_tokens"), 64),
        **dict.fromkeys(("key", "obs_key", "eos_token", "tokenizer", "forward_pass"), "state"),
        **dict.fromkeys(("api_key_file", "password_env", "monkey", "author"), "name"),
        "use_api_key": True,
        "api_key": None,
        "encoder": {"keys": ["image"], "key": "image"},
        "urls": ["http://host:8000/a@b", "ssh://git@host/repo", "http://[::1]:80/@me"],
        "notes": "The secret: sort(key=len), then --obs-key state. A token is a step.",
    }
    assert blank_secrets(given) == given


def exported_text(api, experiment_id):
    archive = zipfile.ZipFile(io.BytesIO(api.get(f"/experiments/{experiment_id}/export").content))
    return b"".join(map(archive.read, archive.namelist())).decode()


def test_secrets_are_blanked_by_every_way_in(api, tmp_path):
    about = {"algorithm": "a", "environment": "X", "params": PARAMS, "environment_params": PARAMS}
    run = api.post("/runs", json={"experiment": "e", **about}).json()
    api.post(f"/runs/{run['id']}/finish", json={"status": "failed", "error": PARAMS["db"]})
    old_folder = {
        "a/run.json": json.dumps(
            {"format_version": 1, "label": "b", "error": PARAMS["db"]} | about
        ),
        "a/episodes.csv": "phase,index,step,return,length,elapsed\ntrain,0,1,1.0,,\n",
        "a/metrics.csv": "name,step,value\n",
    }
    upload(api, old_folder, experiment="e")
    with Client().start_run("e", "c", "X", params=PARAMS, offline=tmp_path) as offline:
        offline.log_episode(1, step=1)
    launch = {"name": "l", "agents": ["random"], "environments": ["RiverSwim"], "episodes": 1}
    launched = api.post("/experiments", json=launch | {"notes": PARAMS["db"]}).json()

    assert json.loads((offline.folder / "run.json").read_text())["params"] == BLANKED
    runs = api.get("/runs", params={"experiment": run["experiment_id"]})
    assert [found["params"] for found in runs.json()["items"]] == [BLANKED] * 2
    assert SECRET not in runs.text + exported_text(api, run["experiment_id"])
    assert SECRET not in api.get(f"/experiments/{launched['id']}").text
