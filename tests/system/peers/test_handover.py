"""The steps of docs/moving-from-connectors.md."""

import base64
import json
import re
from collections import Counter

import bson
import pytest
from bson import ObjectId

from peers.bed import Bed
from support.importing import BARE_KEY, CONNECTOR, PLAIN_DEBEZIUM, TOMBSTONES, Config, formatter

CASES = {
    "events": {**CONNECTOR, **BARE_KEY, **formatter("Simplified"), "collection": "orders"},
    "tombstones": {**CONNECTOR, **TOMBSTONES},
    "bare-tombstones": {**CONNECTOR, **TOMBSTONES, **BARE_KEY, **formatter("Simplified")},
    "debezium": {**PLAIN_DEBEZIUM, "snapshot.mode": "no_data"},
}


def _token(offset: dict[str, str]) -> str:
    if "resume_token" in offset:
        return bson.decode(base64.b64decode(offset["resume_token"]))["_data"]
    return json.loads(offset["_id"])["_data"]


@pytest.mark.parametrize("config", CASES.values(), ids=list(CASES))
def test_it_goes_on_in_the_connectors_topics_with_no_gap_and_no_repeat(
    bed: Bed, db, config: Config
) -> None:
    name = db.name
    ids = [ObjectId() for _ in range(30)]
    db.orders.insert_one({"_id": ObjectId(), "never": "sent"})
    bed.start_connector(name, db.name, config)
    bed.wait_until_streaming(name)
    db.orders.insert_many({"_id": key, "step": 0} for key in ids)
    bed.wait_for_key(name, str(ids[-1]))
    bed.connect.stop_connector(name)
    db.orders.update_many({"step": 0}, {"$set": {"step": 1}})

    (offset,) = bed.connect.offsets(name)
    leafcutter = bed.imported(name, db.name, config)
    file = leafcutter.config_path.read_text()
    leafcutter.configure(file.replace("start: now", f'start: "{_token(offset["offset"])}"'))
    leafcutter.run_once()
    db.orders.update_many({"step": 1}, {"$set": {"step": 2}})
    leafcutter.run_once()

    messages = bed.messages(name)
    assert Counter(Counter((m.key(), m.partition()) for m in messages).values()) == {3: len(ids)}
    for key in ids:
        values = [m.value().decode() for m in messages if str(key).encode() in m.key()]
        assert [re.findall(r'step\\?": (\d)', value)[0] for value in values] == ["0", "1", "2"]
