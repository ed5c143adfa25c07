"""The methods that `SparseMatrix` shares with SciPy's arrays. Each module is one of its base classes."""
