"""The engine process that an editor or a command starts on demand. `launch` gives the arguments."""

import sys

import msgspec

from diffusion.api import EngineSpec
from diffusion.service.build import BUILD
from diffusion.service.process import serve

spec, idle_seconds, build = sys.argv[1:]
if build != BUILD:
    sys.exit("mezzo: Mezzo has been upgraded since this editor started it; restart the editor")
serve(msgspec.json.decode(spec, type=EngineSpec), None, float(idle_seconds))
