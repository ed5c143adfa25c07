"""One file per operator: its types, its back end, and its gradient in terms of other operators."""
