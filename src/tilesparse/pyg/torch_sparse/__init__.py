"""The interface of torch_sparse."""
