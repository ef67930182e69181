# Drives the demo, the system tests and the benchmarks.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pymongo=4.18.2
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - pyyaml=6.0.3
  - psutil=7.2.2
  - redis-py=7.4.0
  - python-confluent-kafka=2.14.0
