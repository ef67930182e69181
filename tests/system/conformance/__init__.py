"""What every sink promises. Each test runs on every kind in `support.kinds`."""
