"""State in MongoDB and in Redis, as a test can see it and spoil it."""

import secrets
from contextlib import contextmanager

from harness.leafcutter import STARTED
from harness.proxy import Proxy
from support.copying import fill

RETRYING = "state store"


class MongoState:
    def __init__(self, server):
        self.server = server
        self.database = f"state{secrets.token_hex(4)}"
        self.url = server.uri(self.database)
        self.collection = server.client[self.database]["_leafcutter_state"]

    def entries(self, name):
        found = self.collection.find({"_id": {"$regex": f"^{name}/"}})
        return {each["_id"].split("/", 1)[1]: each["value"] for each in found}

    def put(self, name, key, value):
        self.collection.replace_one({"_id": f"{name}/{key}"}, {"value": value})

    def remove(self, name, key):
        self.collection.delete_one({"_id": f"{name}/{key}"})

    def clear(self, name):
        self.collection.delete_many({"_id": {"$regex": f"^{name}/"}})

    @contextmanager
    def interruptible(self):
        """Yields a URL, and an outage of it."""
        with Proxy(self.server.primary()) as proxy:

            @contextmanager
            def outage():
                proxy.stall()
                yield
                proxy.cut()
                proxy.resume()

            timeouts = {"socketTimeoutMS": 1000, "serverSelectionTimeoutMS": 1000}
            yield self.server.direct_uri(proxy.address, self.database, **timeouts), outage


class RedisState:
    def __init__(self, server):
        self.server = server
        self.url = server.url()
        self.client = server.client()

    def entries(self, name):
        members = self.client.zrange(f"_leafcutter:state:{name}", 0, -1)
        return {key.decode(): value for key, value in (each.split(b"\0", 1) for each in members)}

    def put(self, name, key, value):
        self.remove(name, key)
        self.client.zadd(f"_leafcutter:state:{name}", {key.encode() + b"\0" + value: 0})

    def remove(self, name, key):
        self.client.zremrangebylex(f"_leafcutter:state:{name}", f"[{key}", f"({key}\1")

    def clear(self, name):
        self.client.delete(f"_leafcutter:state:{name}")

    @contextmanager
    def interruptible(self):
        @contextmanager
        def outage():
            self.server.kill()
            yield
            self.server.start()

        yield self.url, outage


def keep_state(mirror, url, **settings):
    mirror.environment["STATE_URL"] = url
    mirror.set_up(state="${STATE_URL}", **settings)


def overtake_frozen_leader(mirror, standby):
    """The leader is left with stale versions of users 10 and 11, which it reads when it thaws."""
    users = mirror.db.users
    fill(users, [10, 11], version="stale")
    standby.wait_for_log(STARTED)
    users.update_many({}, {"$set": {"version": "new"}})
    users.delete_one({"_id": 11})
    mirror.wait_until_equal("users")
