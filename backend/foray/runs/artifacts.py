"""A run's arrays, weights and videos, keyed by name and step."""

import mimetypes

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foray.errors import NotFound, Unavailable
from foray.infra.artifacts import ArtifactStore, new_artifact_path
from foray.runs.schemas import ArtifactOut
from foray.runs.service import get_run
from foray.runs.tables import Artifact


def upload(
    store: ArtifactStore, run_id: int, name: str, step: int, suffix: str, content: bytes
) -> Artifact:
    """Write the file, outside any transaction. It counts once the returned row is merged."""
    path = new_artifact_path(run_id, suffix)
    store.write(path, content)
    return Artifact(run_id=run_id, name=name, step=step, path=path, size=len(content))


def media_type(artifact: Artifact) -> str:
    """Never a type that a browser would run: an imported file may hold anything."""
    guess = mimetypes.guess_type(artifact.path)[0]
    playable = ("video/mp4", "video/webm", "application/json")
    return guess if guess and guess in playable else "application/octet-stream"


def list_artifacts(session: Session, run_id: int) -> list[ArtifactOut]:
    get_run(session, run_id)
    found = select(Artifact).where(Artifact.run_id == run_id).order_by(Artifact.name, Artifact.step)
    return [
        ArtifactOut(name=row.name, step=row.step, size=row.size, media_type=media_type(row))
        for row in session.scalars(found)
    ]


def get_artifact(session: Session, run_id: int, name: str, step: int | None = None) -> Artifact:
    """With no `step`, the latest."""
    get_run(session, run_id)
    nearness = Artifact.step.desc() if step is None else func.abs(Artifact.step - step)
    found = select(Artifact).where(Artifact.run_id == run_id, Artifact.name == name)
    artifact = session.scalar(found.order_by(nearness).limit(1))
    if artifact is None:
        raise NotFound(f"run {run_id} has no artifact {name!r}")
    if step not in (None, artifact.step):
        raise NotFound(
            f"run {run_id} has no artifact {name!r} at step {step}. "
            f"The nearest is at step {artifact.step}"
        )
    return artifact


def read_artifact(store: ArtifactStore, artifact: Artifact) -> bytes:
    try:
        return store.read(artifact.path)
    except FileNotFoundError:
        raise NotFound(
            f"{artifact.path} is missing. The server and its workers must share FORAY_ARTIFACT_URL"
        ) from None
    except OSError as error:
        raise Unavailable(f"the artifact store cannot be read: {error}") from None
