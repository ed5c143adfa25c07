"""A PyTorch device, "sim", whose tensors hide their numbers and refuse to meet the host's, as an accelerator's do.

PyTorch cannot forget a device, so this is imported in a process of its own.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("sim")
DEVICE = torch.device("sim:0")
_COPIES = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)

transfers = []  # "up" or "down" for each copy between the host and the device, and "flag" for a number read


class Simulated(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype, device=DEVICE, **layout)
        tensor.inner = inner
        return tensor

    def data_ptr(self):
        return self.inner.data_ptr()

    def numpy(self, *, force=False):
        assert force, "a kernel for the host was given a device's tensor"
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class Active(TorchDispatchMode):
    """Inside it, tensors can be made on the device."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _run(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    reads_device = any(isinstance(tensor, Simulated) for tensor in tensors)
    on_device = kwargs["device"].type == "sim" if kwargs.get("device") else reads_device
    if not (reads_device or on_device):
        return func(*args, **kwargs)
    if func is torch.ops.aten._local_scalar_dense.default:
        transfers.append("flag")
    if func in _COPIES:
        on_device = on_device if func is _COPIES[0] else isinstance(args[0], Simulated)
        if isinstance(tensors[-1], Simulated) != on_device:
            transfers.append("up" if on_device else "down")
    elif any(not isinstance(tensor, Simulated) and tensor.ndim for tensor in tensors) and reads_device:
        raise RuntimeError(f"{func} was given tensors on two devices")
    inner_args, inner_kwargs = tree_map_only(Simulated, lambda tensor: tensor.inner, (args, kwargs))
    result = func(*inner_args, **inner_kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    if not on_device:
        return result
    return return_and_correct_aliasing(func, args, kwargs, tree_map_only(torch.Tensor, Simulated, result))
