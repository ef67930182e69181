# Publishes a shop to Kafka twice: every change as an event, and the latest state of each document.
name: shop

source:
  uri: ${MONGODB_URI}

collections:
  shop.customers:
    exclude: [passwordHash]
  shop.orders: {}

sinks:
  events:                       # as MongoDB's own Kafka connector writes them
    type: kafka
    brokers: ${KAFKA_BROKERS}
    target: "events.{db}.{collection}"

  state:                        # compacted topics, which worker.yaml reads
    type: kafka
    brokers: ${KAFKA_BROKERS}
    format: document
    json: canonical
    new_topics:
      partitions: 12
      config: { max.message.bytes: 8000000 }
