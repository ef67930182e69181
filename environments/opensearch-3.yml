channels: [conda-forge]
dependencies:
  - opensearch=3.5.0
  - openjdk=21
