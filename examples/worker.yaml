# Carries the topics that a kafka sink writes (with tombstones: true) on to a search index.
# docs/workers.md has the file that writes them. Start several: they share the topics' partitions.
source:
  type: kafka
  brokers: ${KAFKA_BROKERS}
  topics: ["shop.*"]
  group: search

collections:
  shop.users:
    exclude: [address.street]
  shop.orders:

sinks:
  search:
    type: elasticsearch
    url: ${SEARCH_URL:-http://localhost:9200}
