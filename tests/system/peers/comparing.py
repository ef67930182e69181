"""What must be the same in two sets of topics."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

# By topic, key and partition, the values in order.
Histories = dict[tuple[str, bytes, int], list[Any]]


def histories(messages: Iterable[Any], prefix: str) -> Histories:
    found = defaultdict(list)
    for message in messages:
        place = (message.topic().removeprefix(prefix), message.key(), message.partition())
        found[place].append(message.value() and _comparable(_parse(message.value()), prefix))
    return dict(found)


def differences(theirs: Histories, ours: Histories) -> list[str]:
    return [
        f"{place}\n  theirs: {theirs.get(place)}\n  ours:   {ours.get(place)}"
        for place in sorted(theirs.keys() | ours.keys())
        if theirs.get(place) != ours.get(place)
    ]


def _parse(text: bytes | str) -> Any:
    """Keeps 1.0 from 1 and -0.0 from 0.0, and makes NaN equal to itself."""
    return json.loads(text, parse_float=lambda s: (repr(float(s)),), parse_constant=lambda s: (s,))


def _comparable(value: Any, prefix: str) -> Any:
    """Without tokens and the writer's own clock. The server's clocks must agree."""
    if "operationType" in value and "_data" in value["_id"]:
        value["_id"]["_data"] = "token"
    if "op" in value:
        source = value["source"]
        source["name"] = source["name"].removeprefix(prefix)
        _blank(value, "ts_ms")
        _blank(source, "version")
        if value["op"] == "r":
            _blank(source, "ts_ms", "ts_us", "ts_ns", "ord")
            # Deliberate: a copy is read in parallel, so no record is marked as the last.
            assert source["snapshot"] != "false"
            _blank(source, "snapshot")
    return value


def _blank(value: dict[str, Any], *names: str) -> None:
    value.update({name: type(value[name]) for name in names})
