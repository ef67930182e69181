# Runs Kafka, and fetches the jars that the files in jars/ list.
channels: [conda-forge]
dependencies:
  - openjdk=21
  - maven=3.9.16
