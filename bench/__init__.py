"""`./dev bench`: speed and memory, beside a hand-written Node worker."""
