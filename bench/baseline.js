// The worker that people write by hand: a change stream with updateLookup, fields removed in
// JavaScript, and unordered bulk upserts. It is given every benefit: five batches in flight, no
// checkpoints, no timer, none of the server's book-keeping for retryable writes, and a clock that
// starts only once it is loaded and connected. Like Leafcutter, it waits for a majority.
"use strict";

const { MongoClient, Timestamp } = require("mongodb");

const WRITES_PER_BATCH = 1000;
const BATCHES_IN_FLIGHT = 5;
const EVENTS_PER_READ = 5000;

function toWrite(change, exclude) {
  const filter = { _id: change.documentKey._id };
  const document = change.fullDocument;
  if (!document) return { deleteOne: { filter } };
  delete document._id;
  for (const field of exclude) delete document[field];
  return { updateOne: { filter, update: { $set: document }, upsert: true } };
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
    batch.push(toWrite(change, exclude));
    const isLast = ++seen === changes;
    if (batch.length === WRITES_PER_BATCH || isLast) {
      if (inFlight.size === BATCHES_IN_FLIGHT) await Promise.race(inFlight);
      const write = target.bulkWrite(batch, { ordered: false }).then(() => inFlight.delete(write));
      inFlight.add(write);
      batch = [];
    }
    if (isLast) break;
  }
  await Promise.all(inFlight);
}

async function main(job) {
  const source = await MongoClient.connect(job.source.uri);
  const target = await MongoClient.connect(job.target.uri, { w: "majority", retryWrites: false });
  const collection = (client, place) => client.db(place.database).collection(place.collection);

  const startedAt = performance.now();
  const cpuBefore = process.cpuUsage();
  await drain(collection(source, job.source), collection(target, job.target), job);
  const seconds = (performance.now() - startedAt) / 1e3;
  const cpu = process.cpuUsage(cpuBefore);

  console.log(JSON.stringify({ seconds, cpu_seconds: (cpu.user + cpu.system) / 1e6 }));
  await Promise.all([source.close(), target.close()]);
}

main(JSON.parse(process.argv[2]));
