channels: [conda-forge]
dependencies:
  - redis-server=8.8.0
