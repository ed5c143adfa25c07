"""Triton kernels for CUDA and Ascend, over PyTorch tensors. They keep to the language of Triton 3.2, which is Ascend's.

Ascend's compiler turns a mask of columns into a whole copy and a select. So there operands are padded to whole blocks,
and every address that a kernel forms lies inside its array. On CUDA, masks take the place of that padding.
"""
