"""The rules, written the slow and obvious way: one path and one step at a time."""

import hmac
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from harness.identity import canonical_bytes
from harness.raw_bson import (
    Field,
    Kind,
    array_of,
    document_of,
    fields_of,
    string_bytes,
    string_field,
)
from harness.server import Document

Path = list[bytes]
Edit = Callable[[Field], Field | None]

_ASSEMBLERS: dict[int, Callable[[Iterable[Field]], bytes]] = {
    Kind.DOCUMENT: document_of,
    Kind.ARRAY: array_of,
}


@dataclass(frozen=True)
class Rules:
    """The keys of an entry of `collections`, so `Rules(**entry, hash_key=...)` works."""

    where: Document | None = None
    pipeline: Sequence[Document] = ()
    include: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    hash: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    hash_key: str = ""
    columns: Any = None
    optional: bool = False

    def apply(self, document: bytes) -> bytes:
        return apply_together([self], document)


def apply_together(entries: Sequence[Rules], document: bytes) -> bytes:
    """For a collection that several entries match."""
    for entry in entries:
        if entry.include is not None:
            document = _include(document, [_split(path) for path in ("_id", *entry.include)])
    for path in {path for entry in entries for path in entry.exclude}:
        document = _edit(document, _split(path), lambda _: None)
    hashed = {path: entry.hash_key for entry in entries for path in entry.hash}
    for path, key in hashed.items():
        if not any(path.startswith(f"{parent}.") for parent in hashed):
            document = _edit(document, _split(path), partial(_hash, key.encode()))
    renames = {old: new for entry in entries for old, new in entry.rename.items()}
    # The deepest first, since paths name fields as they were before any rename.
    for old in sorted(renames, key=len, reverse=True):
        document = _rename(document, _split(old), _split(renames[old])[-1])
    return document


def _split(path: str) -> Path:
    return path.encode().split(b".")


def _hash(key: bytes, found: Field) -> Field:
    if found.kind == Kind.NULL:
        return found
    if found.kind == Kind.ARRAY:
        return found._replace(value=array_of(_hash(key, each) for each in fields_of(found.value)))
    is_text = found.kind in (Kind.STRING, Kind.SYMBOL)
    message = string_bytes(found.value) if is_text else b"\xff" + canonical_bytes(found)
    return string_field(found.name, hmac.digest(key, message, "sha256").hex().encode())


def _edit(document: bytes, path: Path, edit: Edit) -> bytes:
    """Edits all that the path could mean."""

    def visit(found: Field, steps: Path, rest: Path, is_nested: bool) -> Field | None:
        if not rest:
            return edit(found)
        if not steps:
            return inside(found, rest)
        if steps[0] == rest[0]:
            return visit(found, steps[1:], rest[1:], True)
        if is_nested and steps[0].isdigit():  # A position that the path passes through.
            return visit(found, steps[1:], rest, True)
        return found

    def inside(found: Field, rest: Path, is_nested: bool = True) -> Field:
        if found.kind not in _ASSEMBLERS:
            return found
        # A name with dots in it counts as the path that it spells.
        visited = (visit(f, f.name.split(b"."), rest, is_nested) for f in fields_of(found.value))
        return found._replace(value=_ASSEMBLERS[found.kind](filter(None, visited)))

    return inside(Field(Kind.DOCUMENT, b"", document), path, is_nested=False).value


def _include(document: bytes, paths: list[Path]) -> bytes:
    def included(found: Field) -> Iterator[Field]:
        steps = found.name.split(b".")
        rests = [path[len(steps) :] for path in paths if path[: len(steps)] == steps]
        if [] in rests:
            yield found
        elif rests:
            yield from inside(found, rests)

    def inside(found: Field, rests: list[Path]) -> Iterator[Field]:
        if found.kind == Kind.DOCUMENT:
            yield found._replace(value=_include(found.value, rests))
        elif found.kind == Kind.ARRAY:
            elements = (kept for each in fields_of(found.value) for kept in inside(each, rests))
            yield found._replace(value=array_of(elements))

    return document_of(kept for found in fields_of(document) for kept in included(found))


def _rename(document: bytes, path: Path, new_name: bytes) -> bytes:
    def inside(found: Field) -> Field:
        if found.kind == Kind.DOCUMENT:
            return found._replace(value=_rename(found.value, path[1:], new_name))
        if found.kind == Kind.ARRAY:
            return found._replace(value=array_of(map(inside, fields_of(found.value))))
        return found

    fields = fields_of(document)
    if len(path) > 1:
        return document_of(inside(each) if each.name == path[0] else each for each in fields)
    if any(each.name == new_name for each in fields):
        return document
    return document_of(f._replace(name=new_name) if f.name == path[0] else f for f in fields)
