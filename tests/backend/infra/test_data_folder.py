"""A store lies inside its data folder, whatever its name, and other users can read none of it."""

import grp
import os
import pwd
import shutil
import stat
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from foray.access.owner import Owner
from foray.errors import InvalidInput
from foray.infra.broker import check_broker
from foray.infra.db import Database
from foray.infra.migrate import migrate
from foray.infra.resources import Resources
from foray.settings import Settings
from tests.support.data import ROOT


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@contextmanager
def used(settings):
    """The store while it is open, with something in each of its parts."""
    resources = Resources(settings)
    with closing(resources.db):
        migrate(resources.db)
        check_broker(settings)
        resources.store.write("runs/1/file", b"content")
        Owner(settings.data_dir).token()
        yield resources


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_others(folder):
    """The files that another user can read, once they are in `folder`."""
    paths = [path for path in folder.iterdir() if mode(path) & 0o077]
    return [it for path in paths for it in (open_to_others(path) if path.is_dir() else [path])]


def released_store(folder):
    shutil.unpack_archive(ROOT / "tests/released/0.1.0/store.zip", folder)
    [database] = folder.rglob("foray.db")
    return database


def run_count(db):
    with db.read() as session:
        return session.scalar(text("SELECT count(*) FROM runs"))


def test_a_new_data_folder_is_private(settings):
    with used(settings):
        assert mode(settings.data_dir) == 0o700
        assert open_to_others(settings.data_dir) == []


def test_an_existing_data_folder_becomes_private(tmp_path):
    folder = released_store(tmp_path / "old").parent
    assert open_to_others(folder)
    with used(Settings(data_dir=folder)):
        assert (mode(folder), open_to_others(folder)) == (0o700, [])


@pytest.mark.parametrize("kind", ["project", "home", "like /tmp"])
def test_a_folder_with_other_uses_stays_open_and_the_store_in_it_does_not(
    kind, tmp_path, monkeypatch
):
    theirs = [tmp_path / "paper.tex"] if kind == "project" else []
    for file in theirs:
        file.touch()
    if kind == "home":
        monkeypatch.setenv("HOME", str(tmp_path))
    tmp_path.chmod(before := 0o1777 if kind == "like /tmp" else 0o755)
    with used(Settings(data_dir=tmp_path)):
        assert (mode(tmp_path), open_to_others(tmp_path)) == (before, theirs)


def test_a_shared_folder_in_which_others_could_replace_the_store_is_refused(tmp_path):
    (tmp_path / "paper.tex").touch()
    tmp_path.chmod(0o777)
    with pytest.raises(InvalidInput, match=r"FORAY_DATA_DIR: other users .* a folder of its own"):
        Resources(Settings(data_dir=tmp_path))
    assert (mode(tmp_path), len(list(tmp_path.iterdir()))) == (0o777, 1)


def test_a_group_may_write_to_the_folder_only_if_it_is_the_users_own(tmp_path, monkeypatch):
    (tmp_path / "paper.tex").touch()
    (tmp_path / "artifacts").mkdir()
    tmp_path.chmod(0o775)
    group = SimpleNamespace(gr_name="students", gr_mem=[])
    monkeypatch.setattr(grp, "getgrgid", lambda gid: group)
    with pytest.raises(InvalidInput, match="other users can write"):
        Resources(Settings(data_dir=tmp_path))
    group.gr_name = pwd.getpwuid(os.geteuid()).pw_name
    with used(Settings(data_dir=tmp_path)):
        assert mode(tmp_path / "artifacts") == 0o700


def test_parts_that_are_kept_elsewhere_are_private_and_their_folder_is_left_alone(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (shared / "runs").mkdir()
    settings = Settings(
        data_dir=tmp_path / "data",
        database_url=f"sqlite:///{shared}/lab.db",
        broker_url=f"sqla+sqlite:///{shared}/queue.db",
        artifact_url=str(shared),
    )
    with used(settings):
        assert (shared / "lab.db-wal").exists()
        assert (mode(shared), open_to_others(shared)) == (0o755, [])
    (shared / "runs").chmod(0o775)
    with used(settings):
        assert mode(shared / "runs") == 0o770


@pytest.mark.parametrize(
    "name", ["p%41", "q?x", "a#b c", "a;b", "a::b", "[a]*", "u:p@h", "100%", "a+b&c=d", "é'\"$\\"]
)
def test_a_data_folder_of_any_name_holds_the_whole_store(tmp_path, name):
    settings = Settings(data_dir=tmp_path / name)
    with used(Settings(**settings.model_dump())) as resources:
        assert resources.store.find("runs") == ["runs/1/file"]
        assert [path.name for path in tmp_path.iterdir()] == [name]
        for part in ("foray.db", "broker.db", "artifacts/runs/1/file"):
            assert (tmp_path / name / part).stat().st_size
        resources.store.delete("runs/1")
        assert resources.store.find("runs") == []


@pytest.mark.parametrize(("name", "place"), [("p%41", "pA/foray.db"), ("q?x", "q")])
def test_a_database_that_the_first_release_misplaced_is_found(tmp_path, name, place):
    (tmp_path / place).parent.mkdir(exist_ok=True)
    released_store(tmp_path / "sample").rename(tmp_path / place)
    with closing(Database(f"sqlite:///{tmp_path / name}/foray.db")) as as_it_was_opened:
        runs = run_count(as_it_was_opened)
    with used(Settings(data_dir=tmp_path / name)) as resources:
        assert run_count(resources.db) == runs > 0
        assert resources.db.engine.url.database == str(tmp_path / name / "foray.db")
    assert mode(tmp_path / place) == 0o600


def test_a_neighbour_that_is_no_misplaced_database_is_left_alone(tmp_path):
    (tmp_path / "q").write_text("These are someone's notes, and no database.")
    with used(Settings(data_dir=released_store(tmp_path / "sample").parent)) as upgraded:
        assert run_count(upgraded.db)
    upgraded.settings.data_dir.rename(tmp_path / "pA")
    for name in ("q?x", "p%41"):
        with used(Settings(data_dir=tmp_path / name)) as resources:
            assert run_count(resources.db) == 0
    assert mode(tmp_path / "q") == 0o644
