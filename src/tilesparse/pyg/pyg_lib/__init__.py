"""The interface of pyg_lib."""
