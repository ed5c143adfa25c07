"""Kernels over plain arrays. They know no user object and validate nothing."""
