"""What a launch hands to NVIDIA's driver, which is a mock here."""

import ctypes
import inspect
import re
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from tilesparse.backends.cuda import driver, launch
from tilesparse.runtime.generator.source import Source


@Source
def write_at(array, place):
    array[place[0]] = 1


@pytest.fixture
def library(monkeypatch):
    names = re.findall(r'"(cu[A-Z]\w+)"', inspect.getsource(driver))
    library = mock.Mock(**{f"{name}.return_value": 0 for name in names})
    monkeypatch.setattr(driver, "_library", lambda: library)
    monkeypatch.setattr(launch, "card_of", lambda device: driver.Card(0))
    monkeypatch.setattr(launch, "_loaded", launch._loaded.__wrapped__)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=1 << 40))
    return library


def test_a_launch_passes_a_word_for_each_parameter_of_the_ptx_on_the_current_stream(library):
    array, seen = torch.zeros(3), []

    def read(function, *args):
        *grid, stream, addresses, _ = args
        seen.extend([grid, stream.value, [ctypes.c_int64.from_address(each).value for each in addresses]])

    library.cuLaunchKernel = read
    launch.launch(write_at, "cuda:0", launch.Grid(5, 64, 256), array, (2, None))
    assert seen == [[5, 1, 1, 64, 1, 1, 256], 1 << 40, [array.data_ptr(), 3, 2]]
    ptx = library.cuModuleLoadData.call_args.args[1].decode()
    assert re.findall(r"\.param \.[ub](\d+) .*write_at_param", ptx) == ["64"] * 3


def test_a_failure_is_raised_and_leaves_the_callers_context_current(library):
    library.cuModuleLoadData.return_value = 218
    with pytest.raises(RuntimeError, match="cuModuleLoadData failed: error 218"):
        launch.launch(write_at, "cuda:0", launch.Grid(1, 1, 0), torch.zeros(1), (0,))
    assert library.cuCtxPushCurrent_v2.call_count == library.cuCtxPopCurrent_v2.call_count == 1
