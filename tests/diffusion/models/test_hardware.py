"""Choosing a device, and sharing the processor."""

import os

import pytest
import torch

from diffusion.errors import MezzoError
from diffusion.models.hardware import Hardware, leave_a_core


def test_a_missing_device_is_named():
    with pytest.raises(MezzoError, match=r"cuda:99.*cpu"):
        Hardware.choose("cuda:99")


@pytest.mark.parametrize(("cores", "asked", "used"), [(2, None, 2), (8, None, 7), (8, "8", 8)])
def test_a_larger_machine_keeps_a_core_for_the_editor(monkeypatch, cores, asked, used):
    counts = [cores]
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": asked} if asked else {})
    leave_a_core()
    assert counts[-1] == used
