"""Where a matrix's entries are, in whichever forms have been asked for so far.

A structure serves its transpose too: every method takes `flipped`. Nothing here takes a lock. Two threads may
derive the same form at once, and the first to finish is kept.
"""

from typing import Any

import numpy as np

from tilesparse.formats.cpu_tiles import Layout
from tilesparse.formats.csr import Array, Compressed, Csr
from tilesparse.ops.device_cache import Store, kept
from tilesparse.ops.sites import HOST, Site
from tilesparse.planning.cpu.direct import direct_layout
from tilesparse.planning.pieces import cut_hubs
from tilesparse.runtime.limits import check_fits

Given = Compressed | tuple[Any, Any]


class Forms:
    """A structure's arrays at one site."""

    def __init__(self, site: Site, shape: tuple[int, int], given: Given) -> None:
        self.site, self.shape, self.given = site, shape, given
        self._derived: dict[Any, Any] = {("rows", False): given} if isinstance(given, Compressed) else {"pairs": given}

    def coordinates(self, flipped: bool) -> tuple[Any, Any]:
        """Rows and columns in entry order."""
        pairs = self._derived.get("pairs")
        if pairs is None:
            csr, entry_ids = self._derived["rows", False]
            pairs = self.site.run("convert.expand_rows", csr), csr.indices
            if entry_ids is not None:  # as in a saved plan
                positions = self.site.vectors.order(entry_ids)
                pairs = self._keep("pairs", tuple(self.site.vectors.pick(each, positions) for each in pairs))
        return pairs[::-1] if flipped else pairs

    def coordinates_of(self, flipped: bool, entry_ids: Any, likely_rows: Any) -> tuple[Any, Any]:
        """The rows and columns of some entries, in time that follows their number."""
        given, take = self.given, self.site.vectors.take
        if isinstance(given, Compressed) and given.entry_ids is None:
            likely = self.site.vectors.zeros(0) if flipped else likely_rows
            pairs: tuple[Any, Any] = self.site.run("lookup.locate", given.csr, entry_ids, likely)
            return pairs[::-1] if flipped else pairs
        row, col = self.coordinates(flipped)
        return take(row, entry_ids), take(col, entry_ids)

    def compressed(self, flipped: bool) -> Compressed:
        """Compressed rows. Within a row, entries keep their order."""
        found: Compressed | None = self._derived.get(("rows", flipped))
        if found is None:
            (rows, cols), (row, col) = self.shape[::-1] if flipped else self.shape, self.coordinates(flipped)
            check_fits(48 * rows + 16 * row.shape[0], f"indexing the rows of a {rows:,} x {cols:,} matrix")
            found = self._keep(("rows", flipped), self.site.run("convert.compress", row, col, rows, cols))
        return found

    def by_column(self, flipped: bool) -> Compressed:
        """Compressed rows, each sorted by column and then by entry id."""
        found: Compressed | None = self._derived.get(("sorted", flipped))
        return found or self._keep(("sorted", flipped), self.site.run("convert.sort_columns", self.compressed(flipped)))

    def survey(self, flipped: bool) -> Any:
        """What the CPU's SpGEMM wants to know of each row of its right operand."""
        found = self._derived.get(("survey", flipped))
        return found or self._keep(("survey", flipped), self.site.run("spgemm.survey", self.compressed(flipped).csr))

    def at(self, site: Site) -> "Forms":
        """A copy of what was given, at another site."""
        given = self.given
        if not isinstance(given, Compressed):
            return Forms(site, self.shape, (site.fetch(given[0]), site.fetch(given[1])))
        indptr, indices, entry_ids = (
            None if each is None else site.fetch(each) for each in (*given.csr[:2], given.entry_ids)
        )
        return Forms(site, self.shape, Compressed(Csr(indptr, indices, given.csr.cols), entry_ids))  # type: ignore[arg-type]

    def _keep(self, key: Any, form: Any) -> Any:
        self.site.settle()
        return self._derived.setdefault(key, form)


class Structure:
    """Valid int32 indices that nobody else can write to. They stay at the `site` where they were given until needed."""

    def __init__(self, shape: tuple[int, int], given: Given, site: Site = HOST) -> None:
        columns = given.csr.indices if isinstance(given, Compressed) else given[1]
        self.shape, self.nnz = shape, int(columns.shape[0])  # type: ignore[union-attr]
        self._origin = Forms(site, shape, given)
        self._forms: Store = {site: (self._origin, set())}
        self._layouts: dict[bool, Layout] = {}
        self.resident: Store = {}  # see `resident.py`
        self.index_tensor: Any = None  # see `Constants.make_tensors`
        site.settle()

    def at(self, site: Site) -> Forms:
        """The structure at a site, which it reaches once."""
        return kept(self._forms, site, site, lambda: self._origin.at(site))

    def coordinates(self, flipped: bool) -> tuple[Array, Array]:
        """Rows and columns in entry order, on the host."""
        return self.at(HOST).coordinates(flipped)

    def compressed(self, flipped: bool) -> Compressed:
        """Compressed rows, on the host."""
        return self.at(HOST).compressed(flipped)

    def layout(self, flipped: bool) -> tuple[Layout, None]:
        """The layout for unplanned products. It takes values by position, as the None says."""
        if flipped not in self._layouts:
            self._layouts.setdefault(flipped, direct_layout(cut_hubs(self.compressed(flipped).csr)))
        return self._layouts[flipped], None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.shape, *self.coordinates(False))


def _unpickle(shape: tuple[int, int], row: Array, col: Array) -> Structure:
    return Structure(shape, (np.array(row), np.array(col)))  # A pickle's buffers may be the caller's to write.
