"""A digest of the engine's code, which changes with every upgrade even if the version does not."""

import hashlib
import os
from pathlib import Path

ADAPTER_SAMPLE_BYTES = 2**16
"""Training changes every tensor, so an adapter's last bytes tell it from any other."""


def digest(package: Path) -> str:
    """Go by content, so that two installations of the same code share an engine."""
    found = hashlib.sha256()
    for file in filter(Path.is_file, sorted(package.rglob("*.py"))):
        found.update(file.read_bytes())
    for file in sorted(package.glob("models/adapters/*.safetensors")):
        with file.open("rb") as adapter:
            adapter.seek(max(0, adapter.seek(0, os.SEEK_END) - ADAPTER_SAMPLE_BYTES))
            found.update(adapter.read())
    return found.hexdigest()[:16]


BUILD = digest(Path(__file__).parents[1])
"""The code as this process found it when it started, whatever has been installed since."""
