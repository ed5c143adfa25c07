"""The portable definitions of the operators on clouds of points."""
