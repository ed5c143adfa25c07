"""What a new primitive may rely on."""

from dataclasses import dataclass

import pytest

from tilesparse.ops.primitive import Primitive, like

torch = pytest.importorskip("torch")


@dataclass(frozen=True, kw_only=True)
class Scale(Primitive):
    factor: float = 1.0
    negate: bool = False
    label: str | None = None

    def forward(self, on, A, x):
        return x * (-self.factor if self.negate else self.factor) + len(self.label or "")

    def result_types(self, A, x):
        return [like(x, *x.shape)]


class Elsewhere:
    @dataclass(frozen=True)
    class Scale(Scale):
        def forward(self, on, A, x):
            return x * 0


@pytest.mark.slow
def test_a_compiled_graph_keeps_each_option_and_tells_classes_of_one_name_apart():
    def both(x):
        return Scale(factor=3.0, negate=True, label="it's, so").apply(None, x), Elsewhere.Scale().apply(None, x)

    results = torch.compile(both, fullgraph=True, backend="aot_eager")(torch.ones(1))
    assert [result.item() for result in results] == [5, 0]
