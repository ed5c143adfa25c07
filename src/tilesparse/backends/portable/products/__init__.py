"""The portable definitions of matrix products."""
