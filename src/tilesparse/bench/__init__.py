"""The peers, and the races of `tilesparse bench` against them. Nothing here is public."""
