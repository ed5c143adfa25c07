"""Public products: SpMM, SpMV and SpGEMM."""
