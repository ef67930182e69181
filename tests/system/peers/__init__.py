"""Leafcutter beside the real connectors. Only `./dev test connectors` collects these."""
