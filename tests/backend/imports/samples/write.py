"""Writes the samples beside this file with the tools' own loggers. The numbers are made up.

These tools are too heavy for the test dependencies, so their files are kept instead. To write
them again, run this in an empty folder with mlflow-skinny, sqlalchemy, alembic, pandas, sacred,
wandb, ray[tune], tensorboardX and bsuite installed. It needs no network.
"""

import os
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}

BEGAN = 1_700_000_000_000


def write_mlflow(store):
    """Two learning rates with one seed, a run with only a loss, and a deleted run."""
    from mlflow.entities import Metric, Param

    experiment = store.create_experiment("rates", artifact_location="s3://runs")
    for name, rate in (("bold-fox-1", 0.001), ("calm-owl-2", 0.01), ("probe", 0), ("bad", 1)):
        run = store.create_run(experiment, "", BEGAN, [], name).info.run_id
        values = {"algo": "dqn", "env_id": "CartPole-v1", "seed": 7, "lr": rate, "double": True}
        points = [Metric("train/loss", float("nan"), BEGAN, 50)]
        for i in (1, 2, 3) if rate else ():
            points.append(Metric("episode_return", 10_000 * rate * i, BEGAN + 1000 * i, 200 * i))
        params = [Param(key, str(value)) for key, value in values.items()]
        store.log_batch(run, points, params, [])
        if name == "bad":
            store.delete_run(run)


def mlflow():
    from mlflow.store.tracking.file_store import FileStore
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    write_mlflow(FileStore("mlruns", "s3://runs"))
    write_mlflow(SqlAlchemyStore("sqlite:///mlflow.db", "s3://runs"))
    with zipfile.ZipFile("mlruns.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(Path("mlruns").rglob("*")):
            archive.write(path)
    with zipfile.ZipFile("mlflow.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("mlflow.db")
    shutil.rmtree("mlruns")
    Path("mlflow.db").unlink()


def sacred():
    import numpy as np
    from sacred import Experiment
    from sacred.observers import FileStorageObserver

    experiment = Experiment("qmix", save_git_info=False)
    experiment.observers.append(FileStorageObserver("sacred", copy_sources=False))
    experiment.add_config(algorithm="iql", env={"id": "CartPole-v1", "walls": 2}, seed=3, lr=5e-4)

    @experiment.main
    def train(_run):
        for i in (1, 2, 3):
            _run.log_scalar("return_mean", np.float64(i), 1000 * i)
            _run.log_scalar("test_return_mean", 10.0 * i, 1000 * i)

    experiment.run()
    # These hold the host's name and paths.
    for name in ("run.json", "cout.txt"):
        Path("sacred/1", name).unlink()


def wandb():
    from wandb.sdk.lib.config_util import save_config_file_from_dict

    values = {"exp_name": "c51", "env_id": "CartPole-v1", "seed": 2, "learning_rate": 1e-5}
    config = {name: {"value": value} for name, value in values.items()}
    save_config_file_from_dict("wandb/config.yaml", config | {"_wandb": {"value": {"t": {}}}})


def ray():
    from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback

    class Trial(SimpleNamespace):
        __hash__ = object.__hash__

    folder = Path("ray/PPO_CartPole-v1_a1b2c_00000_0_lr=0.0001_2024-01-31_12-00-00")
    folder.mkdir(parents=True)
    config = {"env": "CartPole-v1", "lr": 0.000125, "seed": 5, "model": {"fcnet_hiddens": [64]}}
    trial = Trial(
        config=config, local_path=str(folder), init_local_path=lambda: None, evaluated_params={}
    )
    for logger in (CSVLoggerCallback(), JsonLoggerCallback(), TBXLoggerCallback()):
        logger._restore_from_remote = lambda *_: None
        for i, mean in enumerate((float("nan"), 20.0, 30.0), 1):
            runners = {"episode_return_mean": mean, "episode_return_max": 99.0, "hist": [1.0, 2.0]}
            result = {
                "training_iteration": i,
                "timesteps_total": 4000 * i,
                "num_env_steps_sampled_lifetime": 4000 * i,
                "env_runners": runners,
                "evaluation": {"env_runners": {"episode_return_mean": 100.0 * i}},
                "done": False,
                "config": config,
            }
            logger.log_trial_result(i, trial, result)
        logger.log_trial_end(trial)
    (folder / "params.pkl").unlink()
    next(folder.glob("events.*")).rename(folder / "events.out.tfevents.1")


def bsuite():
    from bsuite.environments.deep_sea import DeepSea
    from bsuite.logging.csv_logging import wrap_environment

    env = wrap_environment(DeepSea(size=12, mapping_seed=42), "deep_sea/1", "bsuite")
    for episode in range(40):
        env.reset()
        for step in range(12):
            # Left for 20 episodes, and then right, which is the way to the treasure.
            right = int(env._action_mapping[step, step if episode >= 20 else 0])
            env.step(right if episode >= 20 else 1 - right)


if __name__ == "__main__":
    for write in (mlflow, sacred, wandb, ray, bsuite):
        write()
