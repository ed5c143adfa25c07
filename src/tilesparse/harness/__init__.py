"""What the commands and the benchmarks share: their inputs, checks of results, and meters. Nothing here is public."""
