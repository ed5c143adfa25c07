"""Internal modules of PyTorch whose import we watch for. They hold for `torch>=2.7,<2.14`.

They belong with `torch.private`, but `import tilesparse` needs them, and must not import PyTorch.
"""

# TorchDynamo. Until it has been imported, `torch.compile` cannot be tracing anything.
COMPILER = "torch._dynamo"
# `torch.export.load` imports it before it looks up a program's operators. PyTorch 2.7 does not have it.
EXPORT_LOADER = "torch.export.pt2_archive"
