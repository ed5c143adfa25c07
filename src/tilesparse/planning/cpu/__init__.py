"""Planning for the CPU: its cost model and its tile format."""
