"""`mezzo doctor`."""

import json
import shutil

from processes import mezzo


def test_doctor_reports_and_names_fixes(real, tmp_path):
    healthy = mezzo("doctor")
    assert "SmolLM2-360M" in healthy.stdout and "'count = 0' in" in healthy.stdout
    assert healthy.returncode == ("Nothing to fix" not in healthy.stdout)
    (tmp_path / "config.toml").write_text(f"effort = 3\nmodel = {json.dumps(str(tmp_path))}")
    sick = mezzo("doctor")
    assert sick.returncode == 1
    assert "effort" in sick.stdout and "has no config.json" in sick.stdout


def test_a_gpu_that_torch_cannot_use_is_noted(monkeypatch):
    from diffusion.models import hardware

    monkeypatch.setattr(hardware, "available_devices", lambda: ["cpu"])
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert hardware.Hardware.choose().notes() == []
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert "sees no GPU" in hardware.Hardware.choose().notes()[0]
