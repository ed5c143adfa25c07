"""Knowledge graphs whose entities are classified (Ristoski, de Vries and Paulheim, 2016).

The types of nodes and edges are parts of their addresses. They are chosen as in DGL, whose checkpoints name them.
"""

import re

from tilesparse.dgl.data.knowledge.rdf import Edge, Node, RDFDataset, Term

__all__ = ["AIFBDataset", "AMDataset", "BGSDataset", "MUTAGDataset"]


def _path_after(prefix: str, term: Term) -> list[str]:
    """The parts of an address after a prefix. Any other term has none."""
    is_inside = term.kind == "address" and term.text.startswith(prefix)
    return term.text.removeprefix(prefix).split("/") if is_inside else []


class AIFBDataset(RDFDataset):
    """The staff and publications of an institute in Karlsruhe. A person's class is their research group."""

    _NAME, predict_category = "aifb-hetero", "Personen"
    _ONTOLOGY = "http://swrc.ontoware.org/"

    def _node(self, term: Term) -> Node | None:
        if term.kind == "literal":
            return Node("_Literal", term.text)
        path = _path_after("http://www.aifb.uni-karlsruhe.de/", term)
        return Node(path[0], path[2]) if path else None

    def _etype(self, predicate: str) -> str | None:
        if predicate in (f"{self._ONTOLOGY}ontology#employs", f"{self._ONTOLOGY}ontology#affiliation"):
            return None
        path = _path_after(self._ONTOLOGY, Term("address", predicate))
        return path[0] if path else predicate.rpartition("/")[2]


class MUTAGDataset(RDFDataset):
    """Molecules with their atoms and bonds. A molecule's class is whether it is mutagenic."""

    _NAME, predict_category = "mutag-hetero", "d"
    _ONTOLOGY = "http://dl-learner.org/carcinogenesis#"
    _TYPED_NAME = re.compile(r"(d|bond)[0-9]")

    def _node(self, term: Term) -> Node | None:
        """The type is empty if the name does not tell it."""
        if term.kind == "literal":
            return Node("_Literal", term.text)
        if not _path_after(self._ONTOLOGY, term):
            return None
        name = term.text.removeprefix(self._ONTOLOGY)
        return Node(found[1] if (found := self._TYPED_NAME.match(name)) else "", name)

    def _etype(self, predicate: str) -> str | None:
        if predicate == f"{self._ONTOLOGY}isMutagenic":
            return None
        is_own = predicate.startswith(self._ONTOLOGY)
        return predicate.removeprefix(self._ONTOLOGY) if is_own else predicate.rpartition("/")[2]

    def _edge(self, subject: Term, predicate: str, target: Term) -> Edge | None:
        """Other ontologies' predicates lead into the schema. Otherwise an object without a type takes its edge's."""
        if (edge := super()._edge(subject, predicate, target)) is None:
            return None
        src, etype, dst = edge
        dst_type = (dst.ntype or etype) if predicate.startswith(self._ONTOLOGY) else "SCHEMA"
        return Node(src.ntype or "SCHEMA", src.name), etype, Node(dst_type, dst.name)


class BGSDataset(RDFDataset):
    """The British Geological Survey's named units of rock. A unit's class is how it was formed."""

    _NAME, predict_category, _NODE_COLUMN = "bgs-hetero", "Lexicon/NamedRockUnit", 1
    _SITE = "http://data.bgs.ac.uk/"

    def _node(self, term: Term) -> Node | None:
        path = _path_after(self._SITE, term)
        if len(path) != 4 or term.text.startswith(f"{self._SITE}ref/CurrentStatus"):
            return None
        return Node("/".join(path[1:3]), path[3])

    def _etype(self, predicate: str) -> str | None:
        if not predicate.startswith(f"{self._SITE}ref"):
            return predicate.replace(".", "_")  # A module's name cannot have a dot.
        path = _path_after(self._SITE, Term("address", predicate))[1:]
        return None if len(path) < 2 or path == ["Lexicon", "hasLithogenesis"] else "/".join(path)


class AMDataset(RDFDataset):
    """The objects of the Amsterdam Museum. An object's class is its category."""

    _NAME, predict_category = "am-hetero", "proxy"
    _COLLECTION = "http://purl.org/collections/nl/am/"

    def _node(self, term: Term) -> Node | None:
        if term.kind == "blank":
            return Node("_BNode", term.text)
        if not _path_after(self._COLLECTION, term):
            return None
        name = term.text.removeprefix(self._COLLECTION)
        return Node(*name.split("-")) if name.count("-") == 1 else Node("TYPE", name)

    def _etype(self, predicate: str) -> str | None:
        if not predicate.startswith(self._COLLECTION):
            return predicate.replace(".", "_")
        name = predicate.removeprefix(self._COLLECTION)
        return None if name in ("objectCategory", "material") else name
