"""Tells apart the commands that pass a proxy."""

from harness.server import Document


def verb(command: Document) -> str:
    return next(iter(command), "")


def opens_stream(command: Document) -> bool:
    return "aggregate" in command and "$changeStream" in next(iter(command["pipeline"]), {})


def reads_chunk(command: Document) -> bool:
    return "find" in command and "hint" in command


def looks_up(command: Document) -> bool:
    """Only for a collection without `where` or `pipeline`."""
    return "find" in command and "$in" in command.get("filter", {}).get("_id", {})


def writes_to(command: Document, collection: str) -> bool:
    return verb(command) in ("insert", "update", "delete") and command[verb(command)] == collection
