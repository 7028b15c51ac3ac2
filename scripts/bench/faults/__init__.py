"""Real programs with known faults and cures, for scripts/bench/verdicts."""
