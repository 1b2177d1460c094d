"""Files for imports, and ways to send or read them."""

import io
import json
import zipfile

import numpy as np

from foray.imports.collecting import collect
from foray.imports.schemas import Overrides


def post_files(api, files, *, dry_run=False, **overrides):
    """`files` is {relative path: text or bytes}."""
    parts = [("files", (name, content)) for name, content in files.items()]
    nested = {n: json.dumps(overrides[n]) for n in ("params", "corrections") if n in overrides}
    return api.post("/imports", params={"dry_run": dry_run}, files=parts, data=overrides | nested)


def upload(api, files, **overrides):
    response = post_files(api, files, **overrides)
    assert response.is_success, response.text
    return response.json()


def upload_folder(api, folder, pattern="**/*", **overrides):
    paths = sorted(path for path in folder.glob(pattern) if path.is_file())
    files = {path.relative_to(folder.parent).as_posix(): path.read_bytes() for path in paths}
    return upload(api, files, **overrides)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def read(files, **overrides):
    """What the readers make of the files, with no store."""
    uploads = [
        (name, io.BytesIO(content.encode() if isinstance(content, str) else content))
        for name, content in files.items()
    ]
    return collect(uploads, Overrides(**overrides))


def read_one(files, **overrides):
    contents = read(files, **overrides)
    assert not contents.questions
    [found] = contents.runs
    return found.record


def asked(files, **overrides):
    return {question.field for question in read(files, **overrides).questions}


def curve(record, phase="train"):
    episodes = record.episodes[phase]
    return list(zip(episodes.step.tolist(), episodes.returns.tolist(), strict=True))


def codes(record):
    return {note.code for note in record.info.warnings}


def npy(array):
    content = io.BytesIO()
    np.save(content, np.asarray(array))
    return content.getvalue()


def npz(**arrays):
    return zipped({f"{name}.npy": npy(array) for name, array in arrays.items()})


def monitor(rows, environment="PongNoFrameskip-v4", start=100.0):
    """A Stable-Baselines3 monitor file."""
    return f"#{json.dumps({'t_start': start, 'env_id': environment})}\nr,l,t\n{rows}"
