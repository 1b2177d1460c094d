import json
import sys
from types import SimpleNamespace

import pytest

from foray.cli import main
from tests.support.served import serving


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """One server and worker for the client, the commands that use it, and their docs."""
    with serving(tmp_path_factory.mktemp("served"), workers=1) as cluster:
        yield cluster


@pytest.fixture
def foray(served, monkeypatch, tmp_path, capsys):
    """Runs a command in this process, as its entry point does."""
    monkeypatch.setenv("FORAY_URL", served.url)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["foray", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capsys.readouterr()
        assert exited.value.code == code, out + err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run
