"""The portable back end: kernels made of a framework's own gather, batched matmul and scatter-add, for any device."""
