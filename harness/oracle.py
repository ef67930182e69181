"""Judges whether a copy equals its source after the rules. Shares nothing with `verify`."""

import time
from typing import Any

from bson.errors import BSONError
from bson.json_util import CANONICAL_JSON_OPTIONS, dumps
from bson.raw_bson import RawBSONDocument

from harness.copies import Contents, Copy, split_batches
from harness.naive_rules import Rules, apply_together
from harness.process import Process
from harness.server import Collection

_DIFFERENCES_SHOWN = 5
_CHARACTERS_SHOWN = 700


def expected_documents(source: Collection, *rules: Rules) -> list[bytes]:
    """Several `rules`, such as a collection's and then a sink's, apply together."""
    filters = [{"$match": each.where} for each in rules if each.where]
    stages = [stage for each in rules for stage in each.pipeline]
    batches = source.aggregate_raw_batches(filters + stages)
    return [apply_together(rules, document) for document in split_batches(batches)]


def differences(source: Collection, copy: Copy, *rules: Rules) -> list[str]:
    """A line for each key that is missing, extra or different."""
    return compare(copy.would_hold(expected_documents(source, *rules)), copy.read())


def compare(expected: Contents, found: Contents) -> list[str]:
    lines = [f"extra {_show(key)}: {_show(found[key])}" for key in found if key not in expected]
    for key, document in expected.items():
        if key not in found:
            lines.append(f"missing {_show(key)}")
        elif found[key] != document:
            lines.append(
                f"different {_show(key)}\n  expected {_show(document)}"
                f"\n  found    {_show(found[key])}"
            )
    return lines


def assert_equal(source: Collection, copy: Copy, *rules: Rules) -> None:
    wait_until_equal(source, copy, *rules, timeout=0)


def wait_until_equal(
    source: Collection,
    copy: Copy,
    *rules: Rules,
    timeout: float = 60,
    worker: Process | None = None,
) -> None:
    """Raises AssertionError with the first differences; at once if `worker` has exited."""
    deadline = time.monotonic() + timeout
    while lines := differences(source, copy, *rules):
        if time.monotonic() > deadline or (worker and not worker.running):
            report = [
                f"{copy} differs from {source.full_name} in {len(lines)} keys:",
                *lines[:_DIFFERENCES_SHOWN],
            ]
            if worker:
                report += [f"exit status {worker.status}; the log ends:", worker.log[-4000:]]
            raise AssertionError("\n".join(report))
        time.sleep(0.1)


def _show(value: Any) -> str:
    if isinstance(value, bytes):
        try:
            value = dumps(RawBSONDocument(value), json_options=CANONICAL_JSON_OPTIONS)
        except BSONError:
            value = repr(value)
    return str(value)[:_CHARACTERS_SHOWN]
