"""The portable definitions of message passing."""
