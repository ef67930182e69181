// The worker that people write by hand: a change stream with updateLookup, fields removed in
// JavaScript, and unordered bulk upserts. It is given every benefit: five batches in flight, no
// checkpoints, no timer, none of the server's book-keeping for retryable writes, and a clock that
// starts only once it is loaded and connected. Like Leafcutter, it waits for a majority.
// Into OpenSearch it sends the bulk API no versions, and asks for no result of each item.
"use strict";

const { Decimal128, Long, MongoClient, Timestamp } = require("mongodb");

const WRITES_PER_BATCH = 1000;
const BATCHES_IN_FLIGHT = 5;
const EVENTS_PER_READ = 5000;

// So that JSON.stringify gives the same documents as Leafcutter.
Decimal128.prototype.toJSON = Decimal128.prototype.toString;
Long.prototype.toJSON = function () {
  return JSON.rawJSON(this.toString());
};

const collectionOf = (client, place) => client.db(place.database).collection(place.collection);

async function connectToMongoDB(place) {
  const client = await MongoClient.connect(place.uri, { w: "majority", retryWrites: false });
  const collection = collectionOf(client, place);
  return {
    remove: (_id) => ({ deleteOne: { filter: { _id } } }),
    put: (_id, $set) => ({ updateOne: { filter: { _id }, update: { $set }, upsert: true } }),
    send: (batch) => collection.bulkWrite(batch, { ordered: false }),
    close: () => client.close(),
  };
}

async function connectToOpenSearch({ url, index }) {
  await (await fetch(url)).text();
  const line = (value) => JSON.stringify(value) + "\n";
  return {
    remove: (_id) => line({ delete: { _id } }),
    put: (_id, document) => line({ index: { _id } }) + line(document),
    async send(batch) {
      const reply = await fetch(`${url}/${index}/_bulk?filter_path=errors`, {
        method: "POST",
        headers: { "Content-Type": "application/x-ndjson" },
        body: batch.join(""),
      });
      if ((await reply.json()).errors !== false) throw new Error("a bulk request failed");
    },
    close() {},
  };
}

function toWrite(change, target, exclude) {
  const document = change.fullDocument;
  if (!document) return target.remove(change.documentKey._id);
  delete document._id;
  for (const field of exclude) delete document[field];
  return target.put(change.documentKey._id, document);
}

async function drain(source, target, { startAt, changes, exclude }) {
  const stream = source.watch([], {
    fullDocument: "updateLookup",
    startAtOperationTime: new Timestamp(startAt),
    batchSize: EVENTS_PER_READ,
  });
  const inFlight = new Set();
  let batch = [];
  let seen = 0;
  for await (const change of stream) {
    batch.push(toWrite(change, target, exclude));
    const isLast = ++seen === changes;
    if (batch.length === WRITES_PER_BATCH || isLast) {
      if (inFlight.size === BATCHES_IN_FLIGHT) await Promise.race(inFlight);
      const write = target.send(batch).then(() => inFlight.delete(write));
      inFlight.add(write);
      batch = [];
    }
    if (isLast) break;
  }
  await Promise.all(inFlight);
}

async function main(job) {
  const source = await MongoClient.connect(job.source.uri);
  const target = await (job.target.index ? connectToOpenSearch : connectToMongoDB)(job.target);

  const startedAt = performance.now();
  const cpuBefore = process.cpuUsage();
  await drain(collectionOf(source, job.source), target, job);
  const seconds = (performance.now() - startedAt) / 1e3;
  const cpu = process.cpuUsage(cpuBefore);

  console.log(JSON.stringify({ seconds, cpu_seconds: (cpu.user + cpu.system) / 1e6 }));
  await Promise.all([source.close(), target.close()]);
}

main(JSON.parse(process.argv[2]));
