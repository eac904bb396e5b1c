"""One line of a benchmark's result."""


def report(name: str, figure: str, target: str, met: bool) -> bool:
    print(f"{name:<52}{figure:>22}   target {target:<14}{'' if met else 'MISSED'}", flush=True)
    return bool(met)
