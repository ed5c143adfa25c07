"""A matrix's arrays as the constants of an exported or traced program, which must run in any process."""

from concurrent.futures import ThreadPoolExecutor

import torch

from tilesparse.frameworks.handles import resolve_handle


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def prepare_for_export(handle_number: int) -> bool:
    """Have a handle's target make its tensors, really and at once, for the exporter to find them as attributes.

    An exporter would record how they are made, or give them no numbers. It watches its own thread alone.
    """
    with ThreadPoolExecutor(1) as pool:
        pool.submit(resolve_handle(handle_number).make_tensors).result()
    return True
