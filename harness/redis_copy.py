"""Reads a Redis sink back, for the oracle."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness.copies import Contents
from harness.identity import key_of
from harness.plain_json import plain_document
from harness.raw_bson import id_of

MARKS = "_leafcutter:marks"


@dataclass(frozen=True)
class RedisCopy:
    """With `soft_deletes`, values that are marked as deleted count as absent."""

    client: Any
    target: str
    soft_deletes: bool = False

    def __str__(self) -> str:
        return f"Redis {self.target}:*"

    def names(self) -> list[bytes]:
        return list(self.client.keys(re.sub(r"[*?\[\]\\]", r"\\\g<0>", self.target) + ":*"))

    def documents(self) -> dict[str, Any]:
        """Decoded, by key without the target."""
        names = self.names()
        values = self.client.mget(names) if names else []
        return {
            name.decode().removeprefix(f"{self.target}:"): json.loads(value)
            for name, value in zip(names, values, strict=True)
            if value is not None
        }

    def read(self) -> Contents:
        return {
            key: json.dumps(document)
            for key, document in self.documents().items()
            if not (self.soft_deletes and "deleted_at" in document)
        }

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        bare_type = json.loads(self.client.hget(MARKS, self.target) or "{}").get("key_type", "")
        return {key_of(id_of(each), bare_type): self._stored(each) for each in documents}

    def _stored(self, document: bytes) -> str:
        def escaped(name: str) -> str:
            return f"_{name}" if self.soft_deletes and name.lstrip("_") == "deleted_at" else name

        return json.dumps({escaped(name): each for name, each in plain_document(document).items()})
