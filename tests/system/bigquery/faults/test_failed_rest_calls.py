"""Errors of the REST API, which serves datasets, tables and queries."""

import json
import threading

import pytest

from bigquery.faults.treatments import slow
from support.copying import fill


def refusal(status, reason):
    error = {"code": status, "message": f"Because of {reason}.", "errors": [{"reason": reason}]}
    return status, json.dumps({"error": error}).encode()


def fail_each_kind_of_call_once(rest, treat):
    """Returns the kinds so far. A call that changes something is of its own kind."""
    failed = set()

    def choose(request):
        is_query = "/queries" in request.path
        kind = request.method, "queries" if is_query else request.path, b'"view"' in request.body
        if kind in failed:
            return rest.forward(request)
        failed.add(kind)
        return treat(request)

    rest.treat = choose
    return failed


def copy_and_resync(mirror, db):
    fill(db.users)
    mirror.run_once()
    db.users.drop()
    fill(db.users, range(5, 15))
    mirror.run_once()
    mirror.assert_equal("users")


@slow
@pytest.mark.parametrize(
    "answer",
    [
        refusal(503, "backendError"),
        refusal(429, "rateLimitExceeded"),
        refusal(403, "rateLimitExceeded"),
        (502, b"<html>Bad gateway</html>"),
    ],
    ids=lambda answer: str(answer[0]),
)
def test_each_call_is_made_again_after_a_passing_error(mirror, db, rest, answer):
    failed = fail_each_kind_of_call_once(rest, lambda _: answer)

    copy_and_resync(mirror, db)

    assert {"GET", "POST"} <= {method for method, *_ in failed}
    assert ("POST", "queries", False) in failed


def test_table_is_created_after_a_rate_limit_and_an_outage(mirror, db, rest):
    fill(db.users)
    refusals = [refusal(503, "backendError"), refusal(403, "rateLimitExceeded")]
    rest.treat = lambda request: (
        refusals.pop() if refusals and request.method == "POST" else rest.forward(request)
    )

    mirror.run_once()

    assert not refusals
    mirror.assert_equal("users")


@slow
def test_call_that_took_effect_but_lost_its_answer_is_made_again(mirror, db, rest):
    def lose_answer(request):
        rest.forward(request)

    failed = fail_each_kind_of_call_once(rest, lose_answer)

    copy_and_resync(mirror, db)

    assert any(is_view for *_, is_view in failed)


def test_description_that_is_edited_while_the_mark_changes_keeps_the_edit(
    mirror, db, emulator, appends, rest
):
    fill(db.users)
    mirror.run_once()
    dataset, statuses = appends.written[0].dataset, []

    def treat(request):
        if request.method == "PATCH" and not statuses:
            table = request.path.partition("?")[0].rpartition("/")[2]
            text = emulator.table(dataset, table)["description"]
            emulator.patch_table(dataset, table, {"description": f"Ask Ada.\n{text}"})
        answer = rest.forward(request)
        if request.method == "PATCH":
            statuses.append(answer[0])
        return answer

    rest.treat = treat
    mirror.set_up({"users": {"exclude": ["n"]}})
    mirror.run_once()

    assert statuses[0] == 412 and 200 in statuses
    tables = [emulator.table(dataset, name) for name in emulator.tables(dataset)]
    assert any("Ask Ada." in table["description"] for table in tables)
    mirror.assert_equal("users")


def test_missing_permission_halts_with_the_reason(mirror, db, rest):
    fill(db.users)
    rest.treat = lambda request: (
        rest.forward(request) if request.method == "GET" else refusal(403, "accessDenied")
    )

    assert "accessDenied" in mirror.command("run").expect(1).stderr

    rest.treat = rest.forward
    mirror.run_once()
    mirror.assert_equal("users")


@slow
def test_stalled_call_times_out_and_is_made_again(mirror, db, rest):
    fill(db.users)
    released = threading.Event()
    rest.treat = lambda request: rest.forward(request) if released.wait() else None
    mirror.set_up(sink={"timeout": "1s"})
    mirror.worker = mirror.spawn("run")

    mirror.worker.wait_for_log("unhealthy")
    released.set()

    mirror.wait_until_equal("users")
