"""The tests cannot touch a contributor's settings, or fetch a large model."""

import os

import pytest

from diffusion.models import checkpoint

NAMES = ("MEZZO_CONFIG", "MEZZO_STATE", "MEZZO_CACHE")
AT_COLLECTION = [os.environ.get(name, "") for name in NAMES]


def test_the_folders_are_private_before_any_fixture_runs():
    assert all("mezzo-tests-" in path for path in AT_COLLECTION)


def test_no_other_model_can_be_downloaded():
    assert os.environ["HF_HUB_OFFLINE"] == "1"
    with pytest.raises(AssertionError, match="a test asked for"):
        checkpoint.download(checkpoint.resolve("dreamon"))
