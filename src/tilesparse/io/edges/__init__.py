"""Edge lists: two ids and perhaps a weight on each line. `reader.py` is the way in."""
