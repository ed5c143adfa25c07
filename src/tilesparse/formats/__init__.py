"""Sparse storage formats and schedules, as plain records of arrays that the planner and the back ends share."""
