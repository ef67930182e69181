"""Lists and drops a sink's targets, as its owner might."""

from support.sinks import MongoSink, Sink, SqliteSink


def targets_of(sink: Sink) -> set[str]:
    """Without Leafcutter's own bookkeeping."""
    if isinstance(sink, MongoSink):
        names = sink.database.list_collection_names()
    else:
        assert isinstance(sink, SqliteSink)
        names = [
            row[0] for row in sink.execute("SELECT name FROM sqlite_schema WHERE type='table'")
        ]
    return {name for name in names if not name.startswith("_leafcutter")}


def drop_target(sink: Sink, target: str) -> None:
    if isinstance(sink, MongoSink):
        sink.database.drop_collection(target)
    else:
        assert isinstance(sink, SqliteSink)
        sink.execute(f'DROP TABLE "{target}"')


def wipe(sink: Sink) -> None:
    """Leafcutter's bookkeeping goes too."""
    if isinstance(sink, MongoSink):
        sink.database.client.drop_database(sink.database.name)
    else:
        assert isinstance(sink, SqliteSink)
        for file in sorted(sink.path.parent.glob(f"{sink.path.name}*"), reverse=True):
            file.unlink()
