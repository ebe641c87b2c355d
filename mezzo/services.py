"""`mezzo lsp`, `serve`, `stop` and `key`."""

from argparse import Namespace

import msgspec

from diffusion.api import EngineSpec
from diffusion.build import BUILD
from diffusion.errors import MezzoError
from diffusion.lasting import lasting
from mezzo import options


def lsp(arguments: Namespace) -> None:
    with lasting():
        from lsp_server import stdio
        from lsp_server.server import Server

    stdio.run(Server(options.flags(arguments)))


def serve(arguments: Namespace) -> None:
    from diffusion.service import process, registry
    from mezzo import engines

    if arguments.on_demand is not None:
        if arguments.build != BUILD:
            raise MezzoError(
                "Mezzo has been upgraded since this editor started it; restart the editor"
            )
        spec = msgspec.json.decode(arguments.spec, type=EngineSpec)
        process.serve(spec, None, arguments.on_demand)
    spec = options.settings(arguments).spec()
    door = process.Door(
        arguments.host, arguments.port, arguments.certificate, arguments.private_key
    )
    # A refusal should come before a download.
    door.tls()
    registry.key()
    engines.fetch(spec.model)
    process.serve(spec, door, None)


def stop(_: Namespace) -> None:
    from diffusion.service import registry

    registry.await_renewals()
    records = registry.running()
    for record in records:
        registry.stop(record)
        print(f"Stopped the engine for {record.model}.")
    if not records:
        print("No engine is running.")


def key(_: Namespace) -> None:
    from diffusion.service import registry

    print(registry.key())
