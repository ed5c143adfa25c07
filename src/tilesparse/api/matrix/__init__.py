"""`SparseMatrix`, its constructors, and what its methods and operators do."""
