from support.kind import Kind
from support.sinks import MongoSink, SqliteSink

KINDS = {
    "mongodb": Kind(lambda fixture, name: MongoSink(fixture("target_server"), name)),
    "standalone": Kind(lambda fixture, name: MongoSink(fixture("standalone_server"), name)),
    "sqlite": Kind(lambda fixture, name: SqliteSink(fixture("tmp_path") / f"{name}.db")),
}
