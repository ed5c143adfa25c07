"""DGL's modules that are not about graphs. `alias` gives them their paths."""
