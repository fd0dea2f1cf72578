"""The command line, the bench and the benchmarks."""
