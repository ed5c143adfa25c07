"""The tables of the benchmarks that are not plain races against peers."""
