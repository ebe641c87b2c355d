"""The known models, and which suits a machine."""

import pytest
from harness import mezzo

from diffusion.models import catalogue


@pytest.mark.parametrize(
    ("card", "name", "kind"),
    [
        (8.5, "dreamon", "int4"),
        (12.8, "dreamon", "int8"),
        (17.1, "dreamon", "int8"),
        (25.7, "dreamon", "half"),
    ],
)
def test_the_model_for_a_card(card, name, kind):
    model = catalogue.HUB_MODELS[catalogue.challenger(card)]
    assert model.short_name == name
    assert catalogue.precision_for_card(model.parameters, card) == kind


@pytest.mark.parametrize("card", [None, 2, 6.4])
def test_a_small_card_keeps_the_default(card):
    assert catalogue.challenger(card) is None


def test_models_says_which_have_been_run():
    rows = {line.split()[0]: line.split()[-1] for line in mezzo("models").stdout.splitlines()[1:9]}
    assert [name for name, run in rows.items() if run == "yes"] == ["base", "large", "smol", "fast"]
    assert len(rows) == len(catalogue.HUB_MODELS)
