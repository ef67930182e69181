"""Reads the state store, so that a test can wait for a checkpoint instead of sleeping."""

import sqlite3
from contextlib import closing

import bson

from harness.leafcutter import Leafcutter
from harness.server import Document
from harness.waiting import wait_for


def saved_record(program: Leafcutter, key: str, sink: str = "copy") -> Document:
    """Empty until it has been saved."""
    query = "SELECT value FROM checkpoints WHERE sink = ? AND CAST(key AS TEXT) = ?"
    with closing(sqlite3.connect(f"{program.state_path.as_uri()}?mode=ro", 30, uri=True)) as state:
        row = state.execute(query, (sink, key)).fetchone()
    lenient = bson.CodecOptions(datetime_conversion=bson.DatetimeConversion.DATETIME_AUTO)
    return bson.decode(row[0], lenient)["body"] if row else {}


def wait_for_checkpoint(program: Leafcutter, time: bson.Timestamp, sink: str = "copy") -> None:
    """Returns once the sink's saved position has reached `time`."""
    wait_for(
        lambda: saved_record(program, "head", sink)["time"] >= time,
        f"the checkpoint of {sink} to reach {time}",
    )
