"""Validation and type promotion, shared by the public functions."""
