"""`mezzo infill --trace`: the masks resolving, drawn on stderr."""

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from diffusion.api import Reply, Request
from diffusion.events import CanvasTrace, Partial, Update
from diffusion.settings.settings import Settings
from mezzo import engines

# The most entropy, in nats, that each colour stands for.
COLOURS = ((0.2, "green"), (0.7, "cyan"), (1.5, "yellow"), (float("inf"), "red"))


def watch(request: Request, settings: Settings) -> Reply:
    """Show all the canvases as they go, then replay the one behind the answer, pass by pass."""
    console = Console(stderr=True, highlight=False)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False)
    canvases: list[CanvasTrace] = []

    def draw(update: Update) -> None:
        if isinstance(update, Partial):
            canvases[:] = update.canvases
            # It starts late, so that the progress of a download has the terminal to itself.
            live.start()
            rows = (_row(f"{len(canvas.tokens):3} masks", canvas) for canvas in canvases)
            live.update(Group(*rows), refresh=True)

    try:
        reply = engines.answer(request, settings, draw)
    finally:
        live.stop()
    best = reply.candidates[0].text.strip()
    finished = [
        each for each in canvases if each.fill.strip().startswith(best) and any(each.tokens)
    ]
    console.print("\n")
    if source := min(
        finished, key=lambda c: (c.fill.strip() != best, -c.log_probability), default=None
    ):
        for number in [0, *sorted({token.step for token in source.tokens if token})]:
            console.print(_row(f"  pass {number:2}", source, number))
    legend = [(f" ≤{limit}" if limit < 9 else " more", colour) for limit, colour in COLOURS]
    console.print(Text.assemble("entropy in nats:", *legend))
    return reply


def _row(label: str, canvas: CanvasTrace, until: float = float("inf")) -> Text:
    row = Text(
        f"{label}  ", style="dim" if canvas.pruned else "", no_wrap=True, overflow="ellipsis"
    )
    for token in canvas.tokens:
        if token and token.step <= until:
            piece = token.text.replace("\n", "⏎").replace("\t", "⇥") or "∎"
            visible = "".join(each if each.isprintable() else "·" for each in piece)
            row.append(visible, next(colour for most, colour in COLOURS if token.entropy <= most))
        else:
            row.append("░", "dim")
    return row
