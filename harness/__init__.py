"""Real servers, faults and an independent oracle for the tests, the demo and the benchmarks."""
