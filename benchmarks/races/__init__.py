"""A file for each thing that is measured. Each has a `measure`, which gives the cases of one matrix."""
