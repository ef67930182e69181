"""A state store that is damaged or cannot be written stops the run, which never skips ahead."""

import pytest

from support.copying import fill
from support.shims import preloading

PAGE = 4096
DAMAGE = {
    "header": lambda content: b"not a database" * 10 + content[140:],
    "pages": lambda content: content[:PAGE] + b"\xff" * (len(content) - PAGE),
    "truncated": lambda content: content[: 2 * PAGE + 100],
}


@pytest.fixture
def mirror(wide_mirror):
    return wide_mirror


@pytest.fixture(scope="module")
def full_disk_library(tmp_path_factory):
    return preloading("full_disk", tmp_path_factory.mktemp("shim"))


@pytest.fixture(autouse=True)
def copied(mirror, db):
    fill(db.users)
    mirror.run_once()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_stops_the_run_and_its_advice_works(mirror, db, damage):
    damaged = DAMAGE[damage](mirror.state_path.read_bytes())
    mirror.delete_state()
    mirror.state_path.write_bytes(damaged)
    db.users.delete_one({"_id": 1})

    message = mirror.command("run").expect(1).stderr

    assert f"{mirror.state_path.name} is damaged" in message
    assert "move the file away" in message
    assert mirror.state_path.read_bytes() == damaged
    mirror.delete_state()
    mirror.run_once()
    mirror.assert_equal("users")


def test_emptied_state_is_not_taken_for_a_first_run(mirror, db):
    mirror.state_path.write_bytes(b"")
    db.users.delete_one({"_id": 1})
    mirror.set_up(source={"start": "now"})

    assert "would skip changes" in mirror.command("run").expect(2).stderr


def test_full_disk_stops_the_run_and_loses_nothing(mirror, db, tmp_path, full_disk_library):
    full = tmp_path / "full"
    switches = {"DISK_IS_FULL": str(full), "DISK_HOLDS": mirror.state_path.name}
    mirror.environment |= full_disk_library | switches
    worker = mirror.start()

    full.touch()
    db.users.delete_one({"_id": 1})

    assert worker.wait() == 1
    db.users.delete_one({"_id": 2})
    for log in (worker.log, mirror.command("run").expect(1).stderr):
        assert mirror.state_path.name in log
        assert "full" in log
    full.unlink()
    assert "resync" not in mirror.run_once().stderr
    mirror.assert_equal("users")
