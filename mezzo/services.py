"""`mezzo lsp`, `serve`, `stop` and `key`."""

from argparse import Namespace

from diffusion.service.startup import without_gc
from mezzo import options


def lsp(arguments: Namespace) -> None:
    with without_gc():
        from lsp_server import stdio
        from lsp_server.server import Server

    stdio.run(Server(options.flags(arguments)))


def serve(arguments: Namespace) -> None:
    from diffusion.service import process, registry
    from mezzo import engines

    spec = options.settings(arguments).spec()
    address = process.Address(
        arguments.host, arguments.port, arguments.certificate, arguments.private_key
    )
    # A refusal should come before a download.
    address.tls()
    registry.key()
    engines.fetch(spec.model)
    process.serve(spec, address, None)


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
