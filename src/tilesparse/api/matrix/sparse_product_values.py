"""The numeric phase of SpGEMM: the result's type, and the framework and device in which it is summed.

`a` and `b` are the values of the two matrices: a `Live`, an array, or None for a pattern.
"""

import numpy as np

from tilesparse.api.checks.exact_sums import FLOAT32_COUNTS, integer_sum_type, narrowed_if_exact
from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, convert, convert_like, framework_named, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, TYPES, Framework, sum_type_name
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST, executor_on, forced_backend, index_executor
from tilesparse.ops.live import Live, Values, current
from tilesparse.ops.primitive import first_given
from tilesparse.ops.products.spgemm import Spgemm, numeric_pass
from tilesparse.ops.products.spgemm_structure import Product


def result_type(a: Tensor | None, b: Tensor | None) -> str:
    """The product's type: as in SciPy, except that a floating-point tensor's wins over an array's or an integer's.

    A pattern widens narrow integers to 64 bits, and two patterns give float32.
    """
    types = {}
    for name, array in (("A", a), ("B", b)):
        if array is not None:
            element = framework_of(array).type_name(array)
            if element not in TYPES or ("complex" in element and framework_of(array).needs_gradient(array)):
                raise TypeError(f"the values of {name} must be one of {', '.join(FLOAT_TYPES)}, got {array.dtype}")
            types[name] = element, element in FLOAT_TYPES and framework_of(array) is not NUMPY
    if len(types) < 2:
        return integer_sum_type(first_given(a, b)) if types else "float32"
    (first, first_decides), (second, second_decides) = types.values()
    if first_decides == second_decides:
        return promote_types(first, second)
    if "complex" in first + second:
        raise TypeError(f"complex values cannot meet a real tensor, got {first} in A and {second} in B")
    return first if first_decides else second


def itemsize(a: Tensor | None, b: Tensor | None) -> int:
    """The size in bytes of the type in which the product is accumulated."""
    return np.dtype(_sum_type(result_type(a, b))).itemsize


def stays_on_host(spec: IndexSpec, a: Values | None, b: Values | None) -> bool:
    """Whether the values are constants that the cpu back end will sum, so that no other back end needs the result."""
    if isinstance(a, Live) or isinstance(b, Live):
        return False
    return index_executor(*_framework_and_device(spec, a, b), forced_backend()) is HOST


def product_values(product: Product, spec: IndexSpec, a: Values | None, b: Values | None) -> Values:
    """The product's values, which are live if either side's are."""
    if a is None and b is None:
        return _path_counts(product, spec)
    if not (isinstance(a, Live) or isinstance(b, Live)):
        return _constant_values(product, spec, a, b)
    now = current(a), current(b)
    element = result_type(*now)
    if element not in FLOAT_TYPES:  # A frozen parameter may be of a type that has no gradient.
        return Live(_constant_values, product, spec, a, b)
    live = [array for array, source in zip(now, (a, b), strict=True) if isinstance(source, Live) and array is not None]
    framework, device = framework_of(live[0]), framework_of(live[0]).device_of(live[0])
    if (other := framework_of(live[-1])) is not framework:
        raise TypeError(f"the values of B must be of {framework.NAME}, as those of A are, got some of {other.NAME}")
    if other.device_of(live[-1]) != device:
        raise ValueError(f"the values of B must be on {device}, as those of A are, got {other.device_of(live[-1])}")
    a, b = (
        each
        if each is None or isinstance(each, Live)
        else framework.saveable_copy(_cast_and_move(each, framework, device, element))
        for each in (a, b)
    )
    return Live(_differentiable_values, product, a, b)


def _differentiable_values(product: Product, a: Tensor | None, b: Tensor | None) -> Tensor:
    """The product's values through the differentiable primitive. `Live` calls this at every use."""
    framework, element = framework_of(first_given(a, b)), result_type(a, b)
    a, b = (None if each is None else framework.cast(each, sum_type_name(element)) for each in (a, b))
    return framework.cast(Spgemm().apply(product.with_forced_backend(framework), a, b), element)


@untraced
def _path_counts(product: Product, spec: IndexSpec) -> Tensor:
    """The product of two patterns, which counts paths: in float32 if that is exact, and otherwise in float64."""
    counts = _constant_values(product, spec, None, None)
    if not product.nnz or counts.max() < FLOAT32_COUNTS:
        return counts
    exact = _constant_values(product, IndexSpec("numpy", spec.index_type), np.ones(product.shape[0]), None)
    return convert_like(narrowed_if_exact(exact, "float32"), counts)


@untraced
def _constant_values(product: Product, spec: IndexSpec, a: Tensor | None, b: Tensor | None) -> Tensor:
    """The product's values without gradients. Integers and complex numbers are summed on the host."""
    element, (framework, device), backend = result_type(a, b), _framework_and_device(spec, a, b), forced_backend()
    if element not in FLOAT_TYPES:  # Sums in int64 wrap as they would in any narrower type.
        on = HOST
    elif executor_on(framework, device, backend).model == "ascend" and element == "float64":
        raise TypeError(f"values must be float16, bfloat16 or float32 on {device}, which has no float64")
    else:
        on = index_executor(framework, device, backend)
    wide = _sum_type(element)
    if product.nnz:
        a, b = (None if each is None else _cast_and_move(each, on.framework, on.device, wide) for each in (a, b))
        sums = numeric_pass(on, product.with_forced_backend(framework), a, b, wide)
    else:
        sums = np.zeros(0, wide)
    return _finished(sums, element, framework, device)


def _finished(sums: Tensor, element: str, framework: Framework, device: str) -> Tensor:
    with np.errstate(all="ignore"):
        if element == "bfloat16" or framework_of(sums) is framework:
            return framework.cast(convert(sums, framework, device), element)
        return convert(NUMPY.cast(sums, element), framework, device)


def host_sum_type(a: Tensor | None, b: Tensor | None) -> np.dtype[np.generic]:
    """The type in which the host sums a product whose values it compares. Counts of paths are exact in float64."""
    return np.dtype("float64" if a is None and b is None else _sum_type(result_type(a, b)))


def from_host_sums(sums: Array, spec: IndexSpec, a: Tensor | None, b: Tensor | None) -> Tensor:
    """Such sums as the values of the product of constants."""
    framework, device = _framework_and_device(spec, a, b)
    if a is None and b is None:
        return convert(narrowed_if_exact(sums, "float32"), framework, device)
    return _finished(sums, result_type(a, b), framework, device)


def _sum_type(element: str) -> str:
    return "int64" if is_exact(element) else sum_type_name(element)


def _framework_and_device(spec: IndexSpec, a: Tensor | None, b: Tensor | None) -> tuple[Framework, str]:
    """Where the result's values go: an accelerator if any array is on one, and a tensor framework before NumPy."""
    options = [(framework_named(spec.framework), spec.device)]
    options += [(framework_of(each), framework_of(each).device_of(each)) for each in (a, b) if each is not None]
    return max(options, key=lambda option: (option[1] != "cpu", option[0] is not NUMPY))


def _cast_and_move(values: Tensor, framework: Framework, device: str, element: str) -> Tensor:
    """The values in another framework, type and device. They are cast first, since the device may lack their type."""
    return framework.move(framework.cast(convert(values, framework), element), device)
