"""The objects and functions that users hold. Arguments are validated here, once."""
