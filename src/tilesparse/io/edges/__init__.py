"""Edge lists: two ids and perhaps a weight on each line. The entry point is `reader.py`."""
