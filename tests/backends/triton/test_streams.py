"""The order of launches and events, on streams that only note what they are given."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest

import tilesparse as ts

pytestmark = pytest.mark.triton


class Stream:
    """`past` is every launch that is known to finish before this stream's next."""

    def __init__(self, device=None):
        self.past = set()

    def record_event(self):
        return frozenset(self.past)

    def wait_event(self, event):
        self.past |= event


class Streams:
    """What `torch.cuda` offers, without any way to wait on the host."""

    Stream = Stream

    def __init__(self):
        self.current, self.selected, self.capturing, self.launches = Stream(), None, False, {}
        self.lent = {}

    def current_stream(self, device):
        return self.current

    def is_current_stream_capturing(self):
        return self.capturing

    @contextmanager
    def stream(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    @contextmanager
    def device(self, device):
        self.selected = device
        yield
        self.selected = None

    def launch(self, kernel, programs, *args, **constants):
        assert str(self.selected) == "cpu"
        name = "merge" if constants.get("WEIGHTED") is False else kernel.fn.__name__
        self.launches[name] = self.current, set(self.current.past)
        self.current.past.add(name)


@pytest.fixture
def streams(monkeypatch):
    pytest.importorskip("triton")
    from tilesparse.backends.triton import launch
    from tilesparse.frameworks.torch import devices

    fake = Streams()
    for module in (launch, devices):
        monkeypatch.setattr(module, "streams_of", lambda device: fake)
    monkeypatch.setattr(launch, "_local", threading.local())
    monkeypatch.setattr(launch, "launch", fake.launch)
    monkeypatch.setattr("torch.Tensor.record_stream", lambda tensor, stream: fake.lent.update({id(tensor): stream}))
    with ts.use_backend("triton"):
        yield fake


@pytest.fixture
def product(streams):
    """A product whose rows each have a full tile's entries and many scattered ones."""
    row, col = np.indices((32, 768)).reshape(2, -1)
    P = ts.plan(ts.from_coo(row, np.where(col < 256, col, 512 * row + col)), dtype="float16", strategy="hybrid")
    X = pytest.importorskip("torch").ones(P.shape[1], 128).half()
    return lambda: P @ X


def test_the_engines_overlap_between_the_callers_work_and_the_merge(streams, product):
    caller = streams.current
    caller.past.add("filling X")
    product()
    (side, before_tiles), (main, before_rows) = streams.launches["multiply_tiles"], streams.launches["sum_segments"]
    assert main is caller is streams.current is not side
    assert before_tiles == before_rows == {"filling X"}
    assert streams.launches["repair_tiles"] == (side, {"filling X", "multiply_tiles"})
    assert streams.launches["merge"] == (caller, {"filling X", "multiply_tiles", "repair_tiles", "sum_segments"})


def test_another_stream_waits_for_the_values_that_the_first_arranged(streams, product):
    streams.current.past.add("making the values")
    product()
    with streams.stream(Stream()):
        product()
    assert streams.launches["sum_segments"][1] == {"making the values"}


def test_a_capture_waits_for_nothing_outside_it(streams, product):
    streams.current.past.add("outside")
    product()
    streams.capturing = True
    with streams.stream(Stream()):
        product()
    assert streams.launches["sum_segments"][1] == set()


def test_values_that_were_arranged_in_a_capture_are_not_kept(streams, product, monkeypatch):
    from tilesparse.backends.triton.products import spmm

    calls, arrange = [], spmm.HybridMatrix.arrange
    monkeypatch.setattr(spmm.HybridMatrix, "arrange", lambda *args: calls.append(streams.capturing) or arrange(*args))
    for streams.capturing in (True, False, False, True):
        product()
    assert calls == [True, False]


def test_each_thread_has_a_side_stream_of_its_own(streams, product):
    sides = []

    def multiply():
        with ts.use_backend("triton"):
            product()
        sides.append(streams.launches["multiply_tiles"][0])

    multiply(), multiply()
    thread = threading.Thread(target=multiply)
    thread.start(), thread.join()
    assert sides[0] is sides[1] is not sides[2]


def test_the_allocator_is_told_of_a_second_stream_that_reads_the_matrix(streams, product, monkeypatch):
    from tilesparse.backends.triton import launch

    lent, read = streams.lent, []
    product()
    assert not lent
    monkeypatch.setattr(launch, "launch", lambda kernel, programs, *args, **constants: read.append(args))
    with streams.stream(second := Stream()):
        product()
    rows, tiles, *_ = read
    assert {lent.get(id(tensor)) for tensor in (*tiles[4:12], *rows[3:8])} == {second}
