"""Public operators on a matrix's indices: selection, sampling, sorting, search and normalisation."""
