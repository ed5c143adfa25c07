"""The planner, which reorders and tiles a matrix for a device. Each step is a file, with arrays in and arrays out."""
