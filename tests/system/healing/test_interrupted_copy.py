"""Things that befall the first copy half way."""

import pytest

from harness.waiting import wait_for
from support.copying import LITTLE_MEMORY, HeldCopy, fill, fill_with_many_chunks
from support.kinds import DATABASES

CURSOR_KILLED = 237


@pytest.fixture
def mirror(wide_mirror):
    return wide_mirror


@pytest.fixture
def held(mirror, db, source_proxy):
    fill_with_many_chunks(db.users)
    mirror.set_up(memory=LITTLE_MEMORY)
    copy = HeldCopy(source_proxy)
    mirror.start()
    copy.wait()
    wait_for(lambda: len(mirror.sink.documents("users")) >= 1000, "the first half to arrive")
    return copy


def kill_the_cursor(source, _proxy):
    failure = {"failCommands": ["find"], "errorCode": CURSOR_KILLED, "appName": "leafcutter"}
    source.client.admin.command(
        "configureFailPoint", "failCommand", mode={"times": 1}, data=failure
    )


def step_down(source, _proxy):
    source.step_down()


def cut_the_connection(_source, proxy):
    proxy.cut()


@pytest.mark.parametrize("interrupt", [kill_the_cursor, step_down, cut_the_connection])
def test_interrupted_copy_goes_on_where_it_was(mirror, source, source_proxy, held, interrupt):
    interrupt(source, source_proxy)
    source_proxy.resume()

    mirror.wait_until_equal("users")
    assert held.went_on_without_starting_over()


@pytest.mark.usefixtures("held")
def test_chunk_in_flight_brings_back_nothing_of_a_dropped_collection(mirror, db, source_proxy):
    db.users.drop()
    fill(db.users, [5, 1999], version="new")
    mirror.wait_until_equal("users")

    source_proxy.resume()
    fill(db.users, [3000])
    mirror.wait_until_equal("users")

    assert mirror.worker.terminate() == 0
    mirror.assert_equal("users")


@pytest.mark.usefixtures("held")
def test_chunk_in_flight_undoes_no_later_update_or_delete(mirror, db, source_proxy):
    db.users.delete_many({"_id": {"$gte": 1000, "$mod": [2, 0]}})
    db.users.update_many({"_id": {"$gte": 1000}}, {"$unset": {"padding": ""}})
    wait_for(lambda: 1999 in mirror.sink.documents("users"), "the stream to overtake the copy")

    source_proxy.resume()
    mirror.worker.wait_for_log("copied", count=len(DATABASES))

    mirror.assert_equal("users")
