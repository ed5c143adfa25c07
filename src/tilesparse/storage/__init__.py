"""What tilesparse itself writes to disk."""
