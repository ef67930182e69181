"""What every sink promises. Each test runs on every entry of `support.sinks.SINKS`."""
