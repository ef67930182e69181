"""What passes between an AppendServer and its process, whose Pythons share no packages."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Append:
    """One AppendRowsRequest, as it arrived."""

    call: int  # The same for the requests of one stream.
    arrived_at: float  # By time.monotonic(), which all processes share.
    size: int
    breach: str = ""  # The rule of the protocol that it breaks. It then has nothing of the below.
    dataset: str = ""
    table: str = ""
    types: dict[str, str] = field(default_factory=dict, repr=False)  # Such as TYPE_STRING.
    rows: list[dict[str, Any]] = field(default_factory=list, repr=False)
    request: bytes = field(default=b"", repr=False)  # With its schema, so that it stands alone.


@dataclass(frozen=True)
class Reply:
    """An AppendRowsResponse. The stream stays open."""

    code: str = "OK"
    message: str = ""
    row_errors: dict[int, str] = field(default_factory=dict)
    storage_error: str = ""  # BigQuery's own code, in the error's details.


@dataclass(frozen=True)
class End:
    """Ends the stream with this status. Requests that wait behind it are never looked at."""

    code: str = "UNAVAILABLE"
    message: str = "the stream was dropped"
