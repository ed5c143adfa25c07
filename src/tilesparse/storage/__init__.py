"""The library's own file formats for plans, partitions and graphs, and atomic writing."""
