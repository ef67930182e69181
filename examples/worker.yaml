# Carries the topics that a kafka sink writes (with tombstones: true) on to a search index.
# Run it as often as you like: the workers share the topics' partitions.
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
