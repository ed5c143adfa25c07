from types import SimpleNamespace

import pytest


@pytest.fixture
def ms():
    """MindSpore. It takes seconds to import, so no test module does that while tests are being collected."""
    return pytest.importorskip("mindspore", reason="MindSpore is not installed: pip install 'tilesparse[mindspore]'")


@pytest.fixture
def as_ascend(ms, monkeypatch):
    """The adapter takes the device for an NPU, while MindSpore's operators go on running on the CPU."""
    from tilesparse.frameworks.mindspore import adapter as mindspore
    from tilesparse.frameworks.mindspore import devices as mindspore_devices

    monkeypatch.setattr(mindspore_devices, "current_device", lambda: "ascend")
    monkeypatch.setattr(mindspore_devices, "_count", lambda kind: 1)
    monkeypatch.setattr(mindspore, "record_event", lambda device: mindspore_devices.record_event("cpu"))
    monkeypatch.setattr(mindspore, "synchronize", lambda device: mindspore_devices.synchronize("cpu"))
    monkeypatch.setattr(ms.hal, "get_device_properties", lambda number: SimpleNamespace(total_memory=32 << 30))
