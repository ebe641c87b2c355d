"""Int8 weights, kept on disk so that the next start need not quantise them again.

Nothing here is precious: a file that is missing, damaged or unwritable only costs that time.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from diffusion.files import write_atomically
from diffusion.models import quantisation
from diffusion.models.quantisation import Int8Weight

MODELS_KEPT = 3


class WeightCache:
    """One model's place, named after the files from which its weights are made."""

    def __init__(self, sources: Iterable[Path]) -> None:
        files = filter(os.path.isfile, [*sources, Path(quantisation.__file__)])
        statuses = {file.resolve(): file.stat() for file in files}
        identity = [(file, each.st_size, each.st_mtime_ns) for file, each in statuses.items()]
        cache = os.environ.get("MEZZO_CACHE") or platformdirs.user_cache_dir("mezzo", False)
        name = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
        self._folder = Path(cache, f"int8-{name}")
        with suppress(OSError):
            os.utime(self._folder)

    def get(self, name: str, make: Callable[[], Int8Weight]) -> Int8Weight:
        for file in self._folder.glob(f"{name}-*.safetensors"):
            with suppress(OSError, SafetensorError, TypeError):
                if file == self._file(name, weight := Int8Weight(**load_file(file))):
                    return weight
        weight = make()
        with suppress(OSError, SafetensorError):
            if not self._folder.exists():
                self._make_room()
            write_atomically(self._file(name, weight), save(weight._asdict()), durable=False)
        return weight

    def _file(self, name: str, weight: Int8Weight) -> Path:
        """The name has a checksum, as a crash can leave a file of the right size and no content."""
        checksum = zlib.crc32(weight.whole.numpy().data, zlib.crc32(weight.scales.numpy().data))
        return self._folder / f"{name}-{checksum:08x}.safetensors"

    def _make_room(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        others = set(self._folder.parent.glob("int8-" + "[0-9a-f]" * 16)) - {self._folder}
        for folder in sorted(others, key=os.path.getmtime, reverse=True)[MODELS_KEPT - 1 :]:
            shutil.rmtree(folder, ignore_errors=True)
