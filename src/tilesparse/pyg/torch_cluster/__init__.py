"""The interface of torch_cluster."""
