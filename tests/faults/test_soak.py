"""The soak benchmark, at its smallest."""

import random

from benchmarks import soak


def test_a_backup_from_the_middle_restores_to_runs_that_end_equal_to_their_twins(
    backend, request, tmp_path, monkeypatch
):
    monkeypatch.setattr(soak, "LAUNCHES", [(["rlspo"], ["RiverSwim"], {"episodes": 600})])
    # Early, since runs this short could otherwise all end before the backup has begun.
    monkeypatch.setattr(soak, "BACKUP_AT", 0)
    servers = map(request.getfixturevalue, ("postgres", "redis_server") * (backend == "postgres"))
    found = soak.soak(tmp_path, ["cancel_and_resume"], random.Random(0), 6, *servers, workers=1)
    assert found.unfinished_in_backup
    assert found.clean, found
