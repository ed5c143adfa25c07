"""Fuzz targets for every reader. docs/testing.md says how to run them."""
