"""`./dev demo`: a live shop, mirrored into SQLite."""
