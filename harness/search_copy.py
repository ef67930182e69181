"""Reads a search index back for the oracle, by the rules of docs/elasticsearch.md."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.copies import Contents
from harness.identity import key_of
from harness.opensearch import SearchClient, SearchError
from harness.plain_json import plain_document
from harness.raw_bson import id_of

_PAGE = 10_000
_METADATA = (
    "_soft_deletes|data_stream_timestamp|doc_count|feature|field_names|id|ignored|ignored_source"
    "|index|index_mode|inference_fields|leafcutter_key|nested_path|primary_term|recovery_source"
    "|recovery_source_size|routing|seq_no|size|source|tier|tombstone|ts_routing_hash|tsid|type"
    "|version"
)


@dataclass(frozen=True)
class SearchCopy:
    """With `soft_deletes`, documents that are marked as deleted count as absent."""

    server: SearchClient
    target: str
    soft_deletes: bool = False

    def __str__(self) -> str:
        return f"OpenSearch {self.target}"

    def sources(self) -> dict[str, dict[str, Any]]:
        """Every document as it is stored, by id."""
        try:
            self.server.call("POST", f"/{self.target}/_refresh")
            return {hit["_id"]: hit["_source"] for hit in self._hits()}
        except SearchError as error:
            if "index_not_found_exception" in str(error):
                return {}
            raise

    def mark(self) -> dict[str, Any]:
        for index in self.server.indexes(self.target).values():
            for name, alias in index["aliases"].items():
                if "_Leafcutter_mark_" in name and (
                    mark := json.loads(alias["filter"]["match_none"]["_name"])
                ):
                    return dict(mark)
        return {}

    def read(self) -> Contents:
        return {
            key: json.dumps(source)
            for key, source in self.sources().items()
            if not (self.soft_deletes and "deleted_at" in source)
        }

    def would_hold(self, documents: Iterable[bytes]) -> Contents:
        bare_type = self.mark().get("key_type", "")
        contents = {}
        for document in documents:
            key = key_of(id_of(document), bare_type)
            source = {
                self._top_name(name): _escaped(value)
                for name, value in plain_document(document).items()
                if name != "_id"
            }
            if not 0 < len(key.encode()) <= 512 or key.startswith("$sha256:"):
                source["_leafcutter_key"] = key
                key = f"$sha256:{hashlib.sha256(key.encode()).hexdigest()}"
            contents[key] = json.dumps(source)
        return contents

    def _top_name(self, name: str) -> str:
        is_reserved = re.fullmatch(f"_+({_METADATA})", name) or (
            self.soft_deletes and re.fullmatch("_*deleted_at", name)
        )
        return f"_{name}" if is_reserved else _escaped_name(name)

    def _hits(self) -> Iterator[dict[str, Any]]:
        query = {"size": _PAGE, "sort": ["_doc"]}
        hits = self._search("", query)["hits"]["hits"]
        if len(hits) < _PAGE:
            yield from hits
            return
        page = self._search("&scroll=5m", query)
        while hits := page["hits"]["hits"]:
            yield from hits
            more = {"scroll": "5m", "scroll_id": page["_scroll_id"]}
            page = self.server.call("POST", "/_search/scroll", more)
        self.server.call("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]})

    def _search(self, options: str, query: dict[str, Any]) -> Any:
        path = f"/{self.target}/_search?allow_partial_search_results=false{options}"
        return self.server.call("POST", path, query)


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {_escaped_name(name): _escaped(inner) for name, inner in value.items()}
    return [_escaped(each) for each in value] if isinstance(value, list) else value


def _escaped_name(name: str) -> str:
    if re.fullmatch("[\1- \u1680\u2000-\u200a\u2028\u2029\u205f\u3000]*", name):
        return "".join(f"%{byte:02X}" for byte in name.encode() or b"\0")
    return re.sub("%(?=[0-9A-F]{2})", "%25", name).replace(".", "%2E")
