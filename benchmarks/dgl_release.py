"""Imports DGL itself, and nothing of ours."""

import contextlib
import importlib.util
import io
import os
import sys
import warnings
from types import ModuleType
from unittest import mock


def import_dgl() -> ModuleType:
    """DGL's last release for PyPI, without its two parts that need the PyTorch of its time."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    if importlib.util.find_spec("dgl"):
        for name in ("dgl.graphbolt", "dgl.distributed"):
            sys.modules.setdefault(name, mock.MagicMock(DistGraph=type("DistGraph", (), {})))
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return importlib.import_module("dgl")
