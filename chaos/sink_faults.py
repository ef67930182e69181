"""The faults that strike one sink, whatever the source."""

import time
from functools import partial
from random import Random

from chaos import faults
from chaos.faults import Fault
from chaos.logs import paused
from chaos.mirror import Mirror
from chaos.sinks import Sink
from harness.proxy import Proxy
from harness.receiver import Answer, Request


def outlast_memory(mirror: Mirror, sink: Sink, random: Random) -> None:
    """While `sink` is away, more is written than can be held for it. The others must get it."""
    mirror.shop.burst()
    if random.random() < 0.3:
        faults.kill_leafcutter(mirror, random)
    mirror.wait_for_delivery(but=sink)


def stop(mirror: Mirror, sink: Sink, random: Random) -> None:
    with sink.stopped():
        outlast_memory(mirror, sink, random)


def pause(mirror: Mirror, random: Random) -> None:
    sink = random.choice(mirror.sinks)
    with paused(mirror.leafcutter, sink):
        outlast_memory(mirror, sink, random)


def ask_for_resync(mirror: Mirror, random: Random) -> None:
    # It would mend an earlier loss, and so hide it.
    mirror.compare()
    sink = random.choice(mirror.sinks)
    mirror.allow_resync(sink.name, "it was asked for")
    mirror.leafcutter.command("resync", sink.name).expect(0)


def restore_old_snapshot(mirror: Mirror, _: Random) -> None:
    mirror.cache.client.save()
    mirror.wait_for_delivery()
    mirror.cache.server.restart()


def refuse_requests(mirror: Mirror, random: Random) -> None:
    answer = random.choice([Answer(429, {"Retry-After": "1"}), Answer(500)])
    with mirror.webhook.answering(lambda _: answer):
        time.sleep(random.uniform(0.1, 0.5))


def hang(mirror: Mirror, random: Random) -> None:
    """Stores the request, but answers late; perhaps when the sender has given up."""
    seconds = faults.stall_seconds(random)

    def answer_late(request: Request) -> Answer:
        answer = mirror.webhook.store(request)
        time.sleep(seconds)
        return answer

    with mirror.webhook.answering(answer_late):
        time.sleep(0.2)


def rotate(mirror: Mirror, by_copying: bool, random: Random) -> None:
    if is_after_a_crash := random.random() < 0.3:
        mirror.kill()
    mirror.audit.rotate(by_copying)
    if is_after_a_crash:
        mirror.start()


def on_connections(name: str, proxy: Proxy) -> list[Fault]:
    return [
        Fault(f"{name} connections cut", 3, partial(faults.cut, proxy)),
        Fault(f"{name} connections stalled", 3, partial(faults.stall, proxy)),
        Fault(f"{name} replies lost", 3, partial(faults.lose_replies, proxy)),
    ]


def sink_faults(mirror: Mirror) -> list[Fault]:
    return [
        *on_connections("OpenSearch", mirror.search.proxy),
        *on_connections("Redis", mirror.cache.proxy),
        *on_connections("BigQuery append", mirror.warehouse.append_proxy),
        Fault("BigQuery REST stalled", 1, partial(faults.stall, mirror.warehouse.rest_proxy)),
        Fault("BigQuery down", 2, partial(stop, mirror, mirror.warehouse), is_slow=True),
        Fault("OpenSearch down", 2, partial(stop, mirror, mirror.search), is_slow=True),
        Fault("Redis down", 2, partial(stop, mirror, mirror.cache)),
        Fault("Redis back at an old snapshot", 3, partial(restore_old_snapshot, mirror)),
        Fault("SQLite locked", 2, partial(stop, mirror, mirror.sqlite)),
        Fault("receiver down", 2, partial(stop, mirror, mirror.webhook)),
        Fault("receiver answering 429 or 500", 4, partial(refuse_requests, mirror)),
        Fault("receiver hanging", 3, partial(hang, mirror)),
        Fault("audit file renamed", 3, partial(rotate, mirror, False)),
        Fault("audit file copied and truncated", 3, partial(rotate, mirror, True)),
        Fault("a sink paused", 4, partial(pause, mirror)),
        Fault("a resync asked for", 2, partial(ask_for_resync, mirror)),
    ]
