channels: [conda-forge]
dependencies:
  - opensearch=2.19.1
  - openjdk=21
