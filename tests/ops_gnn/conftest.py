import pytest

import tilesparse as ts


@pytest.fixture(params=["cpu", "portable"])
def backend(request):
    """Runs a test on each back end of the host, with PyTorch's generator seeded."""
    pytest.importorskip("torch").manual_seed(0)
    with ts.use_backend(request.param):
        yield
