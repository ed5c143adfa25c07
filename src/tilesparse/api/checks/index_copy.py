"""Private copies of the index arrays that a matrix is made from, checked where they are."""

from typing import Any

from tilesparse.api.checks.arguments import integer_vector, own_ids, own_indptr
from tilesparse.frameworks import framework_of
from tilesparse.ops.sites import HOST, Site
from tilesparse.runtime.limits import MAX_DIMENSION


def ids_at(site: Site, ids: Any, name: str, size: int | None, axis: str) -> tuple[Any, int]:
    """`own_ids` at a site. Faulty ones come to the host, to be named."""
    if site is not HOST and ids.shape[0] and framework_of(ids).device_of(ids) == site.device:
        v = site.vectors
        wide = v.wide(site.fetch(ids))
        highest = v.size(v.steps.largest(v.where(wide < 0, MAX_DIMENSION, wide).reshape(1, -1)))
        if highest < (MAX_DIMENSION if size is None else size):
            return site.framework.cast(wide, "int32"), highest + 1 if size is None else size
    own, size = own_ids(integer_vector(ids, name), name, size, axis)
    return site.fetch(own), size


def indptr_at(site: Site, indptr: Any, name: str, end: int) -> Any:
    """`own_indptr` at a site."""
    if site is not HOST and indptr.shape[0] > 1 and framework_of(indptr).device_of(indptr) == site.device:
        v = site.vectors
        wide = site.framework.copy(v.wide(site.fetch(indptr)))
        if (v.size(wide, 0), v.size(wide)) == (0, end) and v.first(v.lengths(wide) < 0) is None:
            return wide
    return site.fetch(own_indptr(integer_vector(indptr, name), name, end))
