channels: [conda-forge]
dependencies:
  - mongodb=8.3.7
