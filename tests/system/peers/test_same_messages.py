"""The same writes go through a connector, and through the file imported from its configuration."""

import secrets

import pytest
from bson import Decimal128, Int64

from peers import writes
from peers.bed import PARTITIONS, Bed
from peers.comparing import Histories, differences, histories
from support.importing import (
    BARE_KEY,
    CONNECTOR,
    DOCUMENTS,
    PLAIN_DEBEZIUM,
    TOMBSTONES,
    formatter,
    pipeline,
)

COPY = {"startup.mode": "copy_existing"}
PAID = {"fullDocument.status": "paid"}
STATUS_CHANGES = {"updateDescription.updatedFields.status": {"$exists": True}}
CASES = {
    "legacy": {**CONNECTOR, **COPY},
    "canonical": {**CONNECTOR, **COPY, **formatter("Extended")},
    "simplified": {**CONNECTOR, **COPY, **formatter("Simplified")},
    "bare-legacy": {**CONNECTOR, **BARE_KEY},
    "bare-canonical": {**CONNECTOR, **BARE_KEY, **formatter("Extended")},
    "bare-simplified": {**CONNECTOR, **BARE_KEY, **formatter("Simplified")},
    "images": {**CONNECTOR, "change.stream.full.document.before.change": "whenAvailable"},
    "documents": {**CONNECTOR, **DOCUMENTS, **formatter("Simplified")},
    "tombstones": {**CONNECTOR, **TOMBSTONES, **COPY},
    "operations": {
        **CONNECTOR,
        **pipeline({"$match": {"ns.coll": "orders", "operationType": {"$ne": "update"}}}),
        "topic.suffix": "v1",
    },
    "described": {
        **CONNECTOR,
        **pipeline({"$match": {"$or": [{"operationType": "insert"}, STATUS_CHANGES]}}),
    },
    "filtered": {
        **CONNECTOR,
        **DOCUMENTS,
        **pipeline({"$match": PAID}, {"$unset": ["fullDocument.list", "fullDocument.a.b"]}),
    },
    "debezium": {**PLAIN_DEBEZIUM},
    "debezium-images": {
        **PLAIN_DEBEZIUM,
        "capture.mode": "change_streams_update_full_with_pre_image",
        "snapshot.mode": "no_data",
        "tombstones.on.delete": "false",
    },
}


@pytest.fixture(scope="module")
def run(bed: Bed) -> str:
    """Every case has had the writes. Returns the database's name, with which their topics start."""
    db = bed.source.client[f"shop{secrets.token_hex(4)}"]
    writes.before_the_start(db)
    programs = []
    for case, config in CASES.items():
        bed.start_connector(f"{db.name}-theirs-{case}", db.name, config)
        programs.append(bed.imported(f"{db.name}-ours-{case}", db.name, config))
        programs[-1].run_once()
    for case, config in CASES.items():
        bed.wait_until_streaming(f"{db.name}-theirs-{case}")
        if "startup.mode" in config:
            for key in writes.LAST_COPIED:
                bed.wait_for_key(f"{db.name}-theirs-{case}", key)
    writes.after_the_start(db)
    for case in CASES:
        bed.wait_for_key(f"{db.name}-theirs-{case}", writes.LAST_ID)
        bed.connect.stop_connector(f"{db.name}-theirs-{case}")
    for program in programs:
        program.run_once()
    return db.name


def _histories(bed: Bed, name: str) -> Histories:
    return histories(bed.messages(name), name)


@pytest.mark.parametrize("case", CASES)
def test_keys_partitions_and_values_are_the_connectors(bed: Bed, run: str, case: str) -> None:
    theirs = _histories(bed, f"{run}-theirs-{case}")
    ours = _histories(bed, f"{run}-ours-{case}")
    assert len({partition for _, _, partition in theirs}) >= (
        2 if case == "filtered" else PARTITIONS
    )
    found = differences(theirs, ours)
    assert not found, f"{len(found)} of {len(theirs)} keys differ:\n" + "\n".join(found[:12])


def test_a_rename_and_a_drop_are_the_connectors_events(bed: Bed, db) -> None:
    theirs, ours = f"{db.name}-theirs", f"{db.name}-ours"
    db.old.insert_one({"_id": 0})
    bed.start_connector(theirs, db.name, CONNECTOR)
    leafcutter = bed.imported(ours, db.name, CONNECTOR)
    leafcutter.run_once()
    bed.wait_until_streaming(theirs)
    db.old.rename("new")
    leafcutter.run_once()
    db.new.drop()
    db.orders.insert_one({"_id": writes.LAST_ID})
    leafcutter.run_once()
    bed.wait_for_key(theirs, writes.LAST_ID)
    bed.connect.stop_connector(theirs)

    def on_collections(name: str) -> dict[str, list[object]]:
        found = _histories(bed, name).items()
        return {topic: values for (topic, key, _), values in found if b'{"_id": {"_data": "' in key}

    assert len(on_collections(theirs)) == 2
    assert on_collections(ours) == on_collections(theirs)


def test_with_tombstones_numbers_of_mixed_types_deliberately_have_other_keys(bed: Bed, db) -> None:
    """Compaction needs one key for 8 and 8L, which are one `_id`."""
    theirs, ours = f"{db.name}-theirs", f"{db.name}-ours"
    config = {**CONNECTOR, **TOMBSTONES}
    db.create_collection("orders")
    bed.start_connector(theirs, db.name, config)
    leafcutter = bed.imported(ours, db.name, config)
    leafcutter.run_once()
    bed.wait_until_streaming(theirs)
    db.orders.insert_many({"_id": key} for key in (7, Int64(8), Decimal128("0.10"), writes.LAST_ID))
    leafcutter.run_once()
    bed.wait_for_key(theirs, writes.LAST_ID)
    bed.connect.stop_connector(theirs)
    their_keys, our_keys = ({m.key() for m in bed.messages(name)} for name in (theirs, ours))
    assert their_keys - our_keys == {
        b'{"_id": {"$numberLong": "8"}}',
        b'{"_id": {"$numberDecimal": "0.10"}}',
    }
    assert our_keys - their_keys == {b'{"_id": 8}', b'{"_id": {"$numberDecimal": "0.1"}}'}
