"""The benchmarks that serve development. Run `python -m benchmarks --help`; docs/benchmarks.md has the method."""
