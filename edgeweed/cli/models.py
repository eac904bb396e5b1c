"""`edgeweed models`."""

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json
from edgeweed.core.extras import need_torch


def models(json: Json = False) -> None:
    """List the networks that can be trained, with their sizes."""
    need_torch()
    from edgeweed.networks.counts import count
    from edgeweed.networks.registry import NETWORKS

    rows = [
        {
            "name": spec.name,
            "task": spec.task,
            "classes": spec.paper_classes,
            "training_parameters": (counts := count(spec)).training_parameters,
            "deployed_parameters": counts.deployed_parameters,
            "gflops": round(counts.gflops, 2),
            "height_px": spec.paper_size[0],
            "width_px": spec.paper_size[1],
            "about": spec.about,
        }
        for spec in NETWORKS.values()
    ]
    if json:
        print_json(rows)
        return
    print(f"{'network':<19}{'task':<9}{'classes':>7}{'parameters':>12}{'GFLOPs':>8}  at")
    line = "{name:<19}{task:<9}{classes:>7}{deployed_parameters:>12,}{gflops:>8.1f}  {height_px}x{width_px}  {about}"
    for row in rows:
        print(line.format(**row))
    print("Counts are of the deployed network: folded, and without what only training needs.")
