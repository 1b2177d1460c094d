"""Making groups of runs, and reading reports on them over REST."""

from tests.support.data import store_run


def store_flat(db, label, *scores, steps=100, **info):
    """One run per score, whose return never changes."""
    info = {"algorithm": label, "label": label, **info}
    return [
        store_run(db, [steps // 2, steps], [score, score], **{"seed": seed, **info})
        for seed, score in enumerate(scores)
    ]


def report(api, path="/comparison", **params):
    answer = api.get(path, params={key.rstrip("_"): value for key, value in params.items()})
    assert answer.status_code == 200, answer.text
    return answer.json()


def by_label(items, task=None):
    return {item["label"]: item for item in items if task is None or item["task"] == task}


def rows(api, **params):
    return by_label(report(api, **params)["rows"])


def codes(notes):
    return {note["code"] for note in notes}


def said(notes, code):
    return " ".join(note["message"] for note in notes if note["code"] == code)


def log_run(api, steps, returns, *, steps_budget=None, **fields):
    """Log a whole run over REST, and give its id."""
    names = {"experiment": "logged", "algorithm": "mine", "environment": "CartPole-v1"}
    opened = api.post("/runs", json={**names, "steps": steps_budget, **fields})
    assert opened.is_success, opened.text
    run = opened.json()
    episodes = [
        {"index": index, "step": int(step), "return": float(value)}
        for index, (step, value) in enumerate(zip(steps, returns, strict=True))
    ]
    api.post(f"/runs/{run['id']}/log", json={"episodes": episodes}).raise_for_status()
    api.post(f"/runs/{run['id']}/finish", json={}).raise_for_status()
    return run["id"]
