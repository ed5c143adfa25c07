"""The primitives of message passing, with their gradients."""
