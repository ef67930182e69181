channels: [conda-forge]
dependencies:
  - mongodb=8.0.23
