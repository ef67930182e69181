"""What BigQuery does to a client on a bad day, and the emulator never does."""
