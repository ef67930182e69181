"""Measures Leafcutter, checks every copy that it makes, and prints Markdown."""

import argparse
import os
import re
import subprocess
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import psutil

from bench import (
    backlog,
    bigquery,
    copying,
    failover,
    kafka,
    memory,
    outage,
    search,
    sharing,
    standby,
    stream,
    workers,
)
from bench.report import Verdicts, progress
from bench.testbed import Size
from harness.opensearch import OpenSearch
from harness.process import unwind_on_signals

SCENARIOS = {
    "inserts": backlog.inserts,
    "hot": backlog.hot,
    "uniform": backlog.uniform,
    "stalled": memory.stalled,
    "tenfold": memory.tenfold,
    "copy": copying.copy,
    "documents": copying.documents,
    "collections": copying.collections,
    "failover": failover.failover,
    "standby": standby.standby,
    "stream": stream.stream,
    "kafka": kafka.kafka,
    "bigquery": bigquery.bigquery,
    "bigquery-shapes": bigquery.shapes,
}
# These share one OpenSearch, which takes a minute to start and warm up.
SEARCH_SCENARIOS = {
    "search": search.inserts,
    "search-hot": search.hot,
    "four": sharing.four,
    "down": outage.down,
    "workers": workers.workers,
}
NAMES = [*SCENARIOS, *SEARCH_SCENARIOS]


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "scenarios",
        nargs="*",
        choices=NAMES,
        metavar="SCENARIO",
        help=f"{', '.join(NAMES)} (default: all)",
    )
    parser.add_argument(
        "--runs",
        type=positive,
        default=3,
        help="of all but stalled, tenfold, documents, collections, down and bigquery-shapes "
        "(default: 3)",
    )
    parser.add_argument(
        "--changes",
        type=positive,
        default=100_000,
        help="in a backlog; every other size is in proportion (default: 100000)",
    )
    return parser.parse_args()


def describe_machine() -> str:
    def version(program: str) -> str:
        output = subprocess.check_output([program, "--version"], text=True)
        return str(re.findall(r"\d+\.\d+\.\d+", output)[0])

    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores ({models[0] if models else os.uname().machine}) "
        f"and {psutil.virtual_memory().total / 2**30:.0f} GiB, shared by servers and worker; "
        f"MongoDB {version('mongod')}; Node {version('node')}; "
        f"Redis {version('redis-server')}."
    )


def main() -> None:
    unwind_on_signals()
    arguments = parse_arguments()
    print(describe_machine(), "Figures are medians, with their range in brackets.", flush=True)
    verdicts = Verdicts()
    size = Size(arguments.runs, arguments.changes)
    with ExitStack() as servers:

        @cache
        def opensearch() -> OpenSearch:
            return servers.enter_context(search.warm_server(size))

        for name in arguments.scenarios or NAMES:
            progress(f"\nRunning {name}")
            started_at = time.monotonic()
            if name in SCENARIOS:
                SCENARIOS[name](size, verdicts)
            else:
                SEARCH_SCENARIOS[name](size, verdicts, opensearch())
            progress(f"\nFinished {name} in {time.monotonic() - started_at:.0f} s")
    verdicts.print()


main()
