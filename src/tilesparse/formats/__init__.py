"""Plain records of arrays."""
