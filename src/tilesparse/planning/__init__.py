"""The planner, a file per step: arrays in, arrays out."""
