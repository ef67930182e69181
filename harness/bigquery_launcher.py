"""Runs bqemulator under $BIGQUERY_PYTHON, closer to BigQuery than it comes.

Only OddJsonName touches SQL, where the emulator mistranslates it. The ports and the folder are in
BQEMU_ variables.
"""

import asyncio
import json
import re
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

from bqemulator import server
from bqemulator.api.app import create_app
from bqemulator.api.routes import tables
from bqemulator.config import Settings
from bqemulator.grpc_api.write_servicer import BigQueryWriteHandler
from bqemulator.jobs import executor
from bqemulator.sql.rules import TranslationRule, register
from bqemulator.storage import sql_identifiers
from bqemulator.storage.engine import DuckDBEngine
from bqemulator.versioning.snapshots import SnapshotManager
from fastapi import Request
from fastapi.responses import JSONResponse, Response
from sqlglot import exp

Proceed = Callable[[Request], Awaitable[Any]]

# All threads share one connection to DuckDB, and would take each other's results from it.
database_turn = threading.Lock()
request_turn = asyncio.Lock()

append_rows = BigQueryWriteHandler._flush_to_target
describe_table = tables._table_to_rest


@register
class OddJsonName(TranslationRule):  # type: ignore[misc]
    """DuckDB pastes the name of json['name'] into a path as it is. BigQuery takes any name."""

    name = "ODD_JSON_NAME"

    def applies_to(self, node: Any) -> bool:
        key = node.expressions[0] if isinstance(node, exp.Bracket) else None
        return bool(key and key.is_string and not key.name.isidentifier())

    def rewrite(self, node: Any) -> Any:
        name = node.expressions[0].name
        escaped = re.sub(r'["\\]', r"\\\g<0>", name)
        path = f"/{name}" if name in ("", "*") else f'$."{escaped}"'
        # In parentheses, sqlglot does not respell the path.
        path_sql = exp.paren(exp.Literal.string(path))
        return exp.Anonymous(this="json_extract", expressions=[node.this.copy(), path_sql])


def stay_offline(engine: Any) -> None:
    """In place of downloading the extension for geography, which nothing here uses."""
    engine.execute("SET autoinstall_known_extensions = false")


def append_in_turn(handler: Any, stream: Any, rows: Any) -> None:
    with database_turn:
        append_rows(handler, stream, rows)


def bind_afresh(handler: Any, name: str, bound: Any, context: Any) -> Any:
    """Only a call's first request must name its stream, and any may find the table gone."""
    return handler._bind_stream_to_target(name or (bound[0].name if bound else ""), context)


def describe_with_view(table: Any) -> Any:
    """The emulator leaves out a view's query."""
    view = {"view": {"query": table.view_query, "useLegacySql": False}}
    return describe_table(table) | (view if table.view_query else {})


def refusal(status: int, reason: str, message: str) -> Any:
    error = {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}
    return JSONResponse({"error": error}, status)


async def with_status_of_query(response: Any) -> Any:
    """The emulator gives a failed query the status 200."""
    body = b"".join([piece async for piece in response.body_iterator])
    if b'"errors":' in body and (errors := json.loads(body).get("errors")):
        reason = errors[0]["reason"]
        return refusal(404 if reason == "notFound" else 400, reason, errors[0]["message"])
    return Response(body, response.status_code, media_type="application/json")


async def serve(request: Request, proceed: Proceed) -> Any:
    catalog = request.app.state.context.catalog
    match request.method, request.url.path.split("/")[3:]:
        case "PATCH", ["projects", project, "datasets", dataset, "tables", name]:
            # The emulator changes a table whatever its etag.
            table = catalog.get_table(project, dataset, name)
            if table and request.headers.get("If-Match", table.etag) != table.etag:
                return refusal(412, "conditionNotMet", "Precondition check failed.")
        case "POST", ["projects", project, "datasets", dataset, "tables"]:
            # It would answer 500.
            if not catalog.get_dataset(project, dataset):
                return refusal(404, "notFound", f"Not found: Dataset {project}:{dataset}")
        case "POST", ["projects", _, "queries"]:
            return await with_status_of_query(await proceed(request))
    return await proceed(request)


async def serve_in_turn(request: Request, proceed: Proceed) -> Any:
    # First, so that a client which stalls holds up no other.
    await request.body()
    async with request_turn:
        with database_turn:
            return await serve(request, proceed)


def create_mended_app(context: Any) -> Any:
    # Each AppendRows call takes a thread for as long as it is open.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(256))
    # Most queries are tiny, and the servers beside it need the cores.
    context.engine.execute("SET threads = 1")
    app = create_app(context)
    app.middleware("http")(serve_in_turn)
    return app


def main() -> None:
    # Left to the first append, this could outlast a short timeout.
    import_module("google.cloud.bigquery_storage_v1")
    DuckDBEngine._load_spatial = stay_offline
    BigQueryWriteHandler._flush_to_target = append_in_turn
    BigQueryWriteHandler._ensure_stream_bound = bind_afresh
    tables._table_to_rest = describe_with_view
    server.create_app = create_mended_app
    # The one that was made at import lacks the rule.
    executor._translator = executor.SQLTranslator()
    # For time travel it would copy the whole table after every append.
    SnapshotManager.capture = lambda *_, **__: None
    # A table's name may also have spaces and the letters of any script.
    sql_identifiers._SQL_SAFE_ID_RE = re.compile(r"^[\w\- ]{1,1024}$")
    settings = Settings(
        # Another download.
        enable_format_extensions=False,
        # The emulator still has BigQuery's earlier limit of 10 MB.
        write_api_max_request_bytes=20_000_000,
        log_level="warning",
    )
    server.run_forever(settings)


if __name__ == "__main__":
    main()
