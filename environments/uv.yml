# Installs what conda-forge lacks, from the lists in pypi/.
channels: [conda-forge]
dependencies:
  - uv=0.12.21
