"""The rules, written the slow and obvious way: one path and one step at a time."""

import hmac
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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

    def stages(self) -> list[Document]:
        """What the source is asked to evaluate."""
        return [*([{"$match": self.where}] if self.where else []), *self.pipeline]

    def apply(self, document: bytes) -> bytes:
        if self.include is not None:
            document = _include(document, [_split(path) for path in ("_id", *self.include)])
        for path in self.exclude:
            document = _edit(document, _split(path), lambda _: None)
        for path in self.hash:
            document = _edit(document, _split(path), self._hashed)
        for old, new in self.rename.items():
            document = _edit(document, _split(old), _renaming(_split(new)[-1]))
        return document

    def _hashed(self, found: Field) -> Field:
        message = string_bytes(found.value) if found.kind == Kind.STRING else found.value
        digest = hmac.digest(self.hash_key.encode(), message, "sha256")
        return string_field(found.name, digest.hex().encode())


def _split(path: str) -> Path:
    return path.encode().split(b".")


def _renaming(name: bytes) -> Edit:
    return lambda found: found._replace(name=name)


def _edit(document: bytes, path: Path, edit: Edit) -> bytes:
    def edited(found: Field) -> Field | None:
        # A name with dots in it counts as the path that it spells.
        steps = found.name.split(b".")
        if steps[: len(path)] == path:
            return edit(found)
        if path[: len(steps)] == steps:
            return inside(found, path[len(steps) :])
        return found

    def inside(found: Field, rest: Path) -> Field:
        if found.kind == Kind.DOCUMENT:
            return found._replace(value=_edit(found.value, rest, edit))
        if found.kind == Kind.ARRAY:
            return found._replace(value=array_of(inside(e, rest) for e in fields_of(found.value)))
        return found

    return document_of(filter(None, map(edited, fields_of(document))))


def _include(document: bytes, paths: list[Path]) -> bytes:
    def included(found: Field) -> Iterator[Field]:
        rests = [path[1:] for path in paths if path[0] == found.name]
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
