"""Peers, timing and checking, for the command line. Nothing here is public."""
