"""The AMB format for SpMV: choosing its blocking, and packing it."""
