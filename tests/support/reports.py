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
