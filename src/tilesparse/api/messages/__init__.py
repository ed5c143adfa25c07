"""Public operators of message passing, and on segments of an array."""
