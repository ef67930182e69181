"""Runs bqemulator under $BIGQUERY_PYTHON, closer to BigQuery than it comes.

Nothing here changes what a statement means. The ports and the folder are in BQEMU_ variables.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from bqemulator import server
from bqemulator.api.app import create_app
from bqemulator.config import Settings
from bqemulator.storage.engine import DuckDBEngine
from fastapi import Request, Response
from fastapi.responses import JSONResponse


def stay_offline(engine: Any) -> None:
    """In place of downloading the extension for geography, which nothing here uses."""
    engine.execute("SET autoinstall_known_extensions = false")


async def honour_if_match(request: Request, proceed: Callable[[Request], Awaitable[Any]]) -> Any:
    """The emulator changes a table whatever its etag."""
    wanted = request.headers.get("If-Match")
    match request.url.path.split("/")[3:]:
        case ["projects", project, "datasets", dataset, "tables", name] if wanted:
            async with request.app.state.conditional_change:
                table = request.app.state.context.catalog.get_table(project, dataset, name)
                if table and table.etag != wanted:
                    return refusal(412, "conditionNotMet", "Precondition check failed.")
                return await proceed(request)
    return await proceed(request)


def refusal(status: int, reason: str, message: str) -> Response:
    details = [{"reason": reason, "message": message}]
    return JSONResponse({"error": {"code": status, "message": message, "errors": details}}, status)


def create_stricter_app(context: Any) -> Any:
    app = create_app(context)
    app.state.conditional_change = asyncio.Lock()
    app.middleware("http")(honour_if_match)
    return app


def main() -> None:
    DuckDBEngine._load_spatial = stay_offline
    server.create_app = create_stricter_app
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
