"""The file that `scripts/check-device tune` writes, and what reads it."""

import json

import pytest

from tilesparse.planning.accelerators.cost_models import accelerator_cost_models
from tilesparse.runtime import tuning


@pytest.mark.parametrize("model", ["hopper", "ascend"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_tuning_is_read_as_it_was_written(model, encoding, tmp_path):
    (path := tmp_path / "tuning.json").write_text(tuning.tuning_of(model).to_json(), encoding, newline="\r\n")
    assert tuning.read(path) == tuning.tuning_of(model)


def test_the_variable_names_a_file_for_its_own_model_alone(tmp_path, monkeypatch):
    before = {model: accelerator_cost_models(model, 128, 2, False)[0] for model in ("hopper", "ascend")}
    fields = json.loads(tuning.tuning_of("hopper").to_json())
    fields["costs"]["tiles"]["half"] *= 3
    (tmp_path / "tuning.json").write_text(json.dumps(fields))
    monkeypatch.setenv("TILESPARSE_TUNING", str(tmp_path / "tuning.json"))
    monkeypatch.setattr(tuning, "_in_use", {})
    after = {model: accelerator_cost_models(model, 128, 2, False)[0] for model in before}
    assert after["hopper"].tile_column_cost == pytest.approx(3 * before["hopper"].tile_column_cost)
    assert after["ascend"] == before["ascend"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda fields: fields.update(version=2), "must be of version 1"),
        (lambda fields: fields["launches"].pop("pairs"), "it lacks 'pairs'"),
        (lambda fields: fields["launches"]["pairs"].update(block=100), r"no kernel takes pairs = \(100,"),
        (lambda fields: fields["launches"]["pairs"].update(warps=4.0), "no kernel takes pairs"),
        (lambda fields: fields["costs"].update(miss=float("nan")), "above 0"),
        (lambda fields: fields["costs"]["tiles"].pop("tf32"), "it lacks 'tf32'"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, damage, cause):
    damage(fields := json.loads(tuning.tuning_of("hopper").to_json()))
    (tmp_path / "tuning.json").write_text(json.dumps(fields))
    with pytest.raises(ValueError, match=cause):
        tuning.read(tmp_path / "tuning.json")
