"""JSON Lines on standard output and in a FIFO."""

import fcntl
import json
import os
import subprocess
import termios
from contextlib import ExitStack

import pytest

from harness import oracle
from harness.waiting import wait_for

pytestmark = pytest.mark.sinks("jsonl")

MOST_IN_A_PIPE = 30
DOCUMENTS = 10 * MOST_IN_A_PIPE


@pytest.fixture
def run(mirror):
    """Starts `run` with the given standard output."""
    with ExitStack() as cleanup:

        def start(*arguments, stdout=subprocess.PIPE, **options):
            child = subprocess.Popen(
                [os.environ["LEAFCUTTER"], "run", *arguments],
                cwd=mirror.folder,
                env=os.environ | mirror.environment,
                stdout=stdout,
                stderr=subprocess.PIPE,
                **options,
            )
            cleanup.enter_context(child)
            cleanup.callback(child.kill)
            return child

        yield start


@pytest.fixture(autouse=True)
def users(mirror, db):
    # Lines on both sides of the 4 kB that a pipe always takes in one piece.
    db.users.insert_many({"_id": n, "pad": "x" * (n % 5 * 1500)} for n in range(DOCUMENTS))
    mirror.set_up(sink={"path": "-"})


def keys(output):
    assert output.endswith(b"\n")
    return [json.loads(line)["documentKey"]["_id"] for line in output.splitlines()]


def wait_until_written(pipe):
    wait_for(lambda: fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) != bytes(4), "output")


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_standard_output_has_nothing_but_lines_and_the_next_run_goes_on(mirror, db, path):
    mirror.set_up(sink={"path": path})
    assert keys(mirror.run_once().stdout.encode()) == list(range(DOCUMENTS))
    db.users.insert_one({"_id": -1})
    assert keys(mirror.run_once().stdout.encode()) == [-1]
    assert not list(mirror.folder.glob(".*"))


@pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "non-blocking"])
def test_a_full_pipe_is_waited_for(run, blocking):
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    child = run("--once", stdout=writing)
    os.close(writing)
    wait_until_written(reading)
    with open(reading, "rb", buffering=0) as pipe:
        output = b"".join(iter(lambda: pipe.read(100), b""))
    assert keys(output) == list(range(DOCUMENTS))
    assert child.wait() == 0
    assert b"warning" not in child.stderr.read()


def test_a_kill_leaves_only_whole_lines_in_a_full_pipe_and_loses_none(mirror, run):
    seen = set()
    for taken in (0, 5000, 70_000, 200_000):
        child = run()
        output = child.stdout.read(taken)
        wait_until_written(child.stdout)
        child.kill()
        seen.update(keys(output + child.stdout.read()))
        child.wait()
    assert len(seen) < DOCUMENTS
    assert seen | {*keys(mirror.run_once().stdout.encode())} == {*range(DOCUMENTS)}


def test_a_closed_pipe_ends_the_run_with_one_line_and_skips_nothing(mirror, run):
    child = run()
    child.stdout.readline()
    child.stdout.close()
    assert child.wait(60) == 1
    complaints = [line for line in child.stderr if b" info " not in line]
    assert len(complaints) == 1, complaints
    assert b"the reader of standard output has gone" in complaints[0]
    rest = keys(mirror.run_once().stdout.encode())
    assert rest == list(range(rest[0], DOCUMENTS))
    assert rest[0] <= MOST_IN_A_PIPE


def test_a_closed_standard_output_is_refused(run):
    child = run("--once", preexec_fn=lambda: os.close(1))
    assert child.wait(60) == 1
    assert b"cannot write standard output" in child.stderr.read()


def test_half_a_line_in_a_redirected_file_spoils_no_other(mirror, run):
    output = mirror.folder / "output"
    output.write_bytes(b'{"torn')
    with output.open("ab") as appending:
        assert run("--once", stdout=appending).wait(60) == 0
    assert keys(output.read_bytes().removeprefix(b'{"torn\n')) == list(range(DOCUMENTS))


def test_a_fifo_is_written_once_it_has_a_reader(mirror, sink):
    os.mkfifo(sink.path)
    mirror.set_up()
    worker = mirror.spawn("run", "--once")
    worker.wait_for_log("nothing reads")
    assert keys(sink.path.read_bytes()) == list(range(DOCUMENTS))
    assert worker.wait() == 0
    assert not sink.journal.exists()


def test_a_pipe_that_nobody_empties_holds_up_no_other_sink_and_misses_nothing(
    mirror, db, run, make_sink
):
    other = make_sink("sqlite")
    mirror.set_up(sink={"path": "-"}, more_sinks={"other": other.settings()}, memory="1MiB")
    child = run()
    wait_until_written(child.stdout)
    db.users.insert_many({"_id": n, "pad": "x" * 5000} for n in range(DOCUMENTS, 3 * DOCUMENTS))
    oracle.wait_until_equal(db.users, other.copy("users"))

    missing = set(range(3 * DOCUMENTS))
    while missing:
        missing.difference_update(keys(child.stdout.readline()))


def test_a_full_pipe_does_not_hide_an_error_that_ends_the_run(source, run):
    child = run()
    wait_until_written(child.stdout)
    admin = source.client.admin
    unauthorized = {"failCommands": ["getMore"], "errorCode": 13, "appName": "leafcutter"}
    admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=unauthorized)
    try:
        assert child.wait(60) == 1
    finally:
        admin.command("configureFailPoint", "failCommand", mode="off")
    assert b"error source" in child.stderr.read()
