channels: [conda-forge]
dependencies:
  - mongodb=6.0.16
