"""The values of a sparse product: their type, and where they are summed. Each side's are live, an array or None."""

from typing import Any

import numpy as np

from tilesparse.api.checks.exact_sums import FLOAT32_COUNTS, integer_sum_type, narrowed_if_exact
from tilesparse.api.checks.promotion import is_exact, promote_types
from tilesparse.api.matrix.index_spec import Home
from tilesparse.frameworks import beside, convert, framework_named, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, TYPES, Framework, sum_type_name
from tilesparse.frameworks.numpy import adapter as numpy_adapter
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend, place_on
from tilesparse.ops.live import Live, current
from tilesparse.ops.products import spgemm as ops
from tilesparse.ops.products.spgemm_structure import Product
from tilesparse.ops.sites import HOST, site_of


def result_type(a: Any, b: Any) -> str:
    """As in SciPy, except that a floating-point tensor decides against anything else.

    A pattern widens narrow integers to 64 bits, and two patterns give float32.
    """
    types = {}
    for name, array in (("A", a), ("B", b)):
        if array is not None:
            element = framework_of(array).type_name(array)
            if element not in TYPES or ("complex" in element and framework_of(array).needs_gradient(array)):
                raise TypeError(f"the values of {name} must be one of {', '.join(FLOAT_TYPES)}, got {array.dtype}")
            types[name] = element, element in FLOAT_TYPES and framework_of(array) is not numpy_adapter
    if len(types) < 2:
        return integer_sum_type(b if a is None else a) if types else "float32"
    (first, first_decides), (second, second_decides) = types.values()
    if first_decides == second_decides:
        return promote_types(first, second)
    if "complex" in first + second:
        raise TypeError(f"complex values cannot meet a real tensor, got {first} in A and {second} in B")
    return first if first_decides else second


def itemsize(a: Any, b: Any) -> int:
    """The bytes of each sum."""
    return np.dtype(_sum_type(result_type(a, b))).itemsize


def stays_on_host(home: Home, a: Any, b: Any) -> bool:
    """Whether the cpu back end will sum these values, once and for all."""
    return not (isinstance(a, Live) or isinstance(b, Live)) and site_of(*_place(home, a, b), forced_backend()) is HOST


def multiply(product: Product, home: Home, a: Any, b: Any) -> Any:
    """The product's values, which are live if either side's are."""
    if a is None and b is None:
        return _counts(product, home)
    if not (isinstance(a, Live) or isinstance(b, Live)):
        return _constants(product, home, a, b)
    now = current(a), current(b)
    element = result_type(*now)
    if element not in FLOAT_TYPES:  # A frozen parameter may be of a type that has no gradient.
        return Live(_constants, product, home, a, b)
    live = [array for array, source in zip(now, (a, b), strict=True) if isinstance(source, Live)]
    framework, device = framework_of(live[0]), framework_of(live[0]).device_of(live[0])
    if (other := framework_of(live[-1])) is not framework:
        raise TypeError(f"the values of B must be of {framework.NAME}, as those of A are, got some of {other.NAME}")
    if other.device_of(live[-1]) != device:
        raise ValueError(f"the values of B must be on {device}, as those of A are, got {other.device_of(live[-1])}")
    a, b = (
        each
        if each is None or isinstance(each, Live)
        else framework.lasting(_brought(each, framework, device, element))
        for each in (a, b)
    )
    return Live(_recorded, product, a, b)


def _recorded(product: Product, a: Any, b: Any) -> Any:
    framework, element = framework_of(b if a is None else a), result_type(a, b)
    backend = None if framework.is_tracing() else forced_backend()
    a, b = (None if each is None else framework.cast(each, sum_type_name(element)) for each in (a, b))
    return framework.cast(ops.spgemm(framework, product.through(backend) if backend else product, a, b), element)


@untraced
def _counts(product: Product, home: Home) -> Any:
    """The paths through two patterns: in float32 if that holds every count, and otherwise in float64."""
    counts = _constants(product, home, None, None)
    if not product.nnz or counts.max() < FLOAT32_COUNTS:
        return counts
    exact = _constants(product, Home("numpy", home.index_type), np.ones(product.shape[0]), None)
    return beside(narrowed_if_exact(exact, "float32"), counts)


@untraced
def _constants(product: Product, home: Home, a: Any, b: Any) -> Any:
    element, (framework, device), backend = result_type(a, b), _place(home, a, b), forced_backend()
    if element not in FLOAT_TYPES:  # Sums in int64 wrap as they would in any narrower type.
        site = HOST
    elif place_on(framework, device, backend).model == "ascend" and element == "float64":
        raise TypeError(f"values must be float16, bfloat16 or float32 on {device}, which has no float64")
    else:
        site = site_of(framework, device, backend)
    wide = _sum_type(element)
    if product.nnz:
        a, b = (None if each is None else _brought(each, site.framework, site.device, wide) for each in (a, b))
        sums = ops.contract(site, product.through(backend) if backend else product, a, b, wide)
    else:
        sums = np.zeros(0, wide)
    with np.errstate(all="ignore"):
        if element == "bfloat16" or framework_of(sums) is framework:
            return framework.cast(convert(sums, framework, device), element)
        return convert(sums.astype(element, copy=False), framework, device)


def _sum_type(element: str) -> str:
    return "int64" if is_exact(element) else sum_type_name(element)


def _place(home: Home, a: Any, b: Any) -> tuple[Framework, str]:
    """That of the indices, unless they are on the host and some values are a tensor."""
    places = [(framework_named(home.framework), home.device)]
    places += [(framework_of(each), framework_of(each).device_of(each)) for each in (a, b) if each is not None]
    return max(places, key=lambda place: (place[1] != "cpu", place[0] is not numpy_adapter))


def _brought(values: Any, framework: Framework, device: str, element: str) -> Any:
    """Cast before they move, since the device may lack their own type."""
    return framework.move(framework.cast(convert(values, framework), element), device)
