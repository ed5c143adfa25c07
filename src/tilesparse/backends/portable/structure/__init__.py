"""The portable definitions of operators on a matrix's indices."""
