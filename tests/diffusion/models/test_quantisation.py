"""Quantised weights stay close to the exact ones."""

import pytest
import tiny
import torch

from diffusion.models.hardware import Hardware
from diffusion.models.loading import load_model
from diffusion.runtime.kv_cache import ExactContext


@pytest.mark.parametrize("width", [1, 24, 192])
def test_int8_survives_outliers_and_rows_do_not_disturb_each_other(width):
    torch.manual_seed(width)
    weight, rows = torch.randn(300, width), torch.randn(6, width)
    rows[:, 0] *= 30
    rows *= torch.tensor([[0], [1e-9], [1], [1], [1e3], [1e9]])
    weight[1], weight[2] = 0, rows[2]
    project = Hardware.choose("cpu", "int8").linear(weight)
    ours, exact = project(rows), rows @ weight.T
    assert ((ours - exact).norm(dim=1) <= 0.03 * exact.norm(dim=1)).all()
    torch.testing.assert_close(project(rows[2:3]), ours[2:3], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("precision", "distance"), [("int8", 0.05), ("int4", 0.45)])
def test_a_gpus_quantised_weights_stay_close(untrained, monkeypatch, precision, distance):
    monkeypatch.setattr("diffusion.models.hardware._is_packable", lambda _: False)
    model = load_model(tiny.spec(untrained.folder, precision=precision))[0]
    exact, rough = (
        ExactContext(m, range(5, 40), [7])([[None] * 9]) for m in (untrained.model, model)
    )
    assert 0 < (exact.exp() - rough.exp()).abs().sum(-1).mean() / 2 < distance
