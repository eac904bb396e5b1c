"""`edgeweed demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import png, print_json
from edgeweed.cli.signals import until_signalled
from edgeweed.core.outputs import OutFolder


def demo(
    seconds: Annotated[float, typer.Option(min=1, max=300, help="How long to drive.")] = 15,
    seed: Annotated[int, typer.Option(min=0, help="Another seed sows another field.")] = 0,
    out: Annotated[Path, typer.Option(help="A folder for the picture of the shots.")] = Path("edgeweed-demo"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="The dashboard's; 0 takes any that is free.")] = 0,
    record: Annotated[bool, typer.Option("--record", help="Also record the run there, for replay and report.")] = False,
    json: Json = False,
) -> None:
    """Spray a simulated field with the live pipeline, and score the result."""
    from edgeweed.cli.daemon import running
    from edgeweed.cli.live_view import LiveView
    from edgeweed.sim.demo import run_demo
    from edgeweed.sim.report import weeds_hit_rows

    folder = OutFolder(out)
    keep_going = until_signalled()
    services: dict[str, Any] = {"web": {"port": port}} | (
        {"record": {"folder": str(out), "frames_per_s": 30}} if record else {}
    )
    with LiveView() as view:
        result = run_demo(seconds, seed, services, running, view.show, keep_going)
    picture = folder.write("shots.png", png(result.picture))
    summary = result.summary
    if json:
        print_json(summary | {"picture": str(picture)})
    else:
        print(f"Drove {summary['metres']} m and fired {summary['pulses']} pulses.")
        for name, figure in weeds_hit_rows(summary).items():
            print(f"{name + ':':<21}{figure}")
        print(f"Crop plants hit:     {summary['crops_hit']} of {summary['crops']}")
        if ground := summary["ground_m2"]:
            print(f"Ground treated:      {ground.get('treated', 0) / (sum(ground.values()) or 1):.1%}")
        if total := summary["latency_ms"].get("total"):
            print(f"Exposure to orders:  p50 {total['p50']:.1f} ms, p99 {total['p99']:.1f} ms")
        print(f"Where shots landed:  {picture}")
    raise typer.Exit(1 if summary["fault"] else 0)
