"""The interface of torch_scatter."""
