"""Looks for text that must not have left the source."""

from pathlib import Path

from pymongo.database import Database

from harness.copies import split_batches
from harness.server import Document


def files_holding(text: str, folder: Path, ignore: tuple[Path, ...] = ()) -> list[Path]:
    """Reads every byte, so also a database's free pages and its write-ahead log.

    It looks for hex too, which is how a resume token holds a key.
    """
    plain = text.encode()
    forms = (plain, plain.hex().encode(), plain.hex().upper().encode())

    def holds(file: Path) -> bool:
        try:
            content = file.read_bytes()
        except FileNotFoundError:  # A running process has just removed it.
            return False
        return any(form in content for form in forms)

    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path not in ignore)
    return [file for file in files if holds(file)]


def collections_holding(text: str, *databases: Database[Document]) -> list[str]:
    """Asks the server, whose files are compressed. Give `local` too, to search the oplog."""
    return [
        f"{database.name}.{name}"
        for database in databases
        for name in database.list_collection_names(filter={"type": "collection"})
        if (database.name != "local" or name == "oplog.rs")
        and any(text.encode() in each for each in split_batches(database[name].find_raw_batches()))
    ]
