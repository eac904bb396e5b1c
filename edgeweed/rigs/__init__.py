"""The rigs that both the tests and the benchmarks use. They are left out of the wheel."""
