"""A user's graphs from CSV files."""

from tilesparse.dgl.data.csv_files.dataset import CSVDataset

__all__ = ["CSVDataset"]
