"""What the system tests share, on top of the harness."""
