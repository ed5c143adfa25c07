"""Files that are recognised but not read, each with the way to convert it."""

from tilesparse.io.unpacking import Contents
from tilesparse.storage.partition_folder import part_path

_BY_NETWORKX = "convert it with ts.asmatrix(networkx.to_scipy_sparse_array(networkx.read_{}(path)))"
_START = rb"(?:\xef\xbb\xbf)?\s*+"
# A pattern for the start of each kind of file, and the message for it.
_MARKS = {
    rb"(?i)%s(?:%%.*+\s*+)*+\*(?:vertices|network)\s" % _START: (
        "a Pajek file; convert it with igraph.read(path, 'pajek').write_ncol('edges.txt', names=None)"
    ),
    rb"(?:#.*+\n)*+(?:\S++ \d++\r?\n)+\S++ \{['}]": f"a multiline list; {_BY_NETWORKX.format('multiline_adjlist')}",
    rb"# Created by Octave": "Octave's text; save it again there with -v7",
    rb"(?s)%s<.*<graphml" % _START: f"GraphML; {_BY_NETWORKX.format('graphml')}",
    rb"(?s)%s<.*<gexf" % _START: f"GEXF; {_BY_NETWORKX.format('gexf')}",
    rb"%s(?:(?:Creator|Version|#).*+\s*+)*+graph\s*+\[" % _START: f"GML; {_BY_NETWORKX.format('gml')}",
    rb"(?i).*+\n[ \d\r]++\n[rcipq][suhzr][ae][ \d\r]++\n *+\(": (
        "a Harwell-Boeing or Rutherford-Boeing file; take the same matrix from SuiteSparse as Matrix Market, "
        "or convert it with R's Matrix::writeMM(Matrix::readHB(path), 'a.mtx')"
    ),
    rb"PAR1[\x15\0]": "a Parquet file; convert it with pandas.read_parquet(path).to_csv('edges.csv', index=False)",
    rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*(?:\[Content_Types\]\.xml|xl/work|mimetypeapp)": "a workbook; save it as CSV",
    rb"\x3f\xa1\xb4\x46\xf0\x4f\x2e\xdd": (
        "a file of DGL's graphs; open it with tilesparse.dgl.load_graphs, "
        "and convert one with ts.asmatrix(g.adj_external(scipy_fmt='coo'))"
    ),
    rb'(?s).{4}\0{4}\{.*"tilesparse-graphs"': "a file of graphs, which tilesparse.dgl.load_graphs opens",
    rb'(?s).{4}\0{4}\{.*"tilesparse-': "a saved plan; open it with load_plan, whose result has the matrix",
    rb"(?s).{4}\0{4}\{": "a safetensors file, such as a damaged plan, and not a matrix",
    rb"MATLAB 7\.3": "a MATLAB file of version 7.3; take it as Matrix Market, or save it again in MATLAB with -v7",
    rb"\x89HDF": "an HDF5 file; read its arrays with h5py, and give them to ts.from_csr or ts.from_coo",
    rb"\x93NUMPY": "one dense NumPy array; save a sparse matrix with scipy.sparse.save_npz",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded; open it yourself, and give the matrix to ts.asmatrix",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed with Zstandard, 7-Zip or RAR; unpack it",
}


def refuse_foreign(contents: Contents) -> None:
    """Raise a `ValueError` with advice if the file is of a kind that is recognised but not read."""
    if part_path(contents.path, 0).is_file():
        raise ValueError("this is a partition, which tilesparse.distributed.load opens")
    for marks, what in _MARKS.items():
        if contents.starts_with(marks):
            raise ValueError(f"this is {what}")
