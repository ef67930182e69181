# Carries the compacted topics of kafka.yaml on to a search index. Start several: they share the
# topics' partitions.
source:
  type: kafka
  brokers: ${KAFKA_BROKERS}
  topics: ["shop.*"]
  group: search

collections:
  shop.customers:
    exclude: [address.street]
  shop.orders:

sinks:
  search:
    type: elasticsearch
    url: ${SEARCH_URL:-http://localhost:9200}
