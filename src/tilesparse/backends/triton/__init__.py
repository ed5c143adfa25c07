"""Triton kernels for CUDA and Ascend, over PyTorch tensors. They keep to the language of Triton 3.2, which is Ascend's.

No kernel masks a column or a store, because Ascend's compiler turns such a mask into a whole copy and a select.
Operands are padded instead, and every address that a kernel forms lies inside its array.
"""
