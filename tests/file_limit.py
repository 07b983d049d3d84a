"""A stand-in for a full disk."""

import sys

import pytest

WRITES_NO_BYTECODE = sys.dont_write_bytecode


def limit_files(size):
    """None lifts the limit."""
    resource = pytest.importorskip("resource")
    # Python 3.13.0 keeps a .pyc that the limit has cut short, and can then never import that module again.
    sys.dont_write_bytecode = WRITES_NO_BYTECODE or size is not None
    _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most if size is None else size, most))
