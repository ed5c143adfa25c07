"""Kernels that the generator compiles to PTX, for what Triton cannot express: hash tables in shared memory."""
