# Runs the benchmarks' baseline. Its driver is pinned in bench/package.json.
channels: [conda-forge]
dependencies:
  - nodejs=24.16.0
