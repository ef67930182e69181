"""How the first copy shows its progress."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness.waiting import wait_for
from support.commands import reads_chunk

pytestmark = pytest.mark.sinks("sqlite")


@pytest.fixture(autouse=True)
def slow_copy(db, source_proxy):
    """Stays at its first chunk until the proxy resumes."""
    db.users.insert_many({"_id": n} for n in range(500))
    source_proxy.hold_replies(reads_chunk)


def test_a_terminal_gets_a_bar_that_is_erased_at_the_end(mirror, source_proxy):
    screen, terminal = pty.openpty()
    shown = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return text in shown

    with subprocess.Popen(
        [os.environ["LEAFCUTTER"], "run", "--once"],
        cwd=mirror.folder,
        env=os.environ | mirror.environment,
        stderr=terminal,
    ) as worker:
        try:
            wait_for(lambda: shows(b"] 0% 0/500 documents"), "the bar")
            source_proxy.resume()
            wait_for(lambda: shows(b"caught up\r\n"), "the end")
            assert worker.wait(60) == 0
        finally:
            worker.kill()
            os.close(screen)
            os.close(terminal)
    # What stays of a line is what follows its last return to the margin.
    lines = [line.rpartition("\r")[2] for line in shown.decode().split("\r\n")]
    assert not any("/500" in line for line in lines)
    mirror.assert_equal("users")


def test_a_file_gets_plain_lines(mirror, db, source_proxy):
    worker = mirror.start()
    worker.wait_for_log(f"copying {db.name}.users: 0% 0/500 documents\n")
    source_proxy.resume()
    worker.wait_for_log(f"copied {db.name}.users: 500 documents")
    assert not re.search(r"[\r\x1b]", worker.log)
