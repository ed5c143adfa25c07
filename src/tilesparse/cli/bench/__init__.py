"""`tilesparse bench`: SpMM, SpMV and SpGEMM on a user's matrices, against the other libraries that are installed.

A *peer* is such a library, and a *form* is one of its ways to take a product. The benchmarks that serve only
development are in the checkout's `benchmarks` package, which builds on this one.
"""
