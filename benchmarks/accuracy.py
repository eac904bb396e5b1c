"""Agreement with Ultralytics on each back end, and the green mode's cell F1."""

import edgeweed
from benchmarks.photos import BEET, MODEL_NAMES, MODELS, PEANUT, agreement, require_shared, vegetation_score
from edgeweed.backends.choose import CPU_BACKENDS


def main() -> None:
    require_shared()
    for name in MODEL_NAMES:
        for backend in CPU_BACKENDS:
            figures = agreement(edgeweed.load(MODELS / f"{name}.onnx", backend=backend), name)
            print(f"{name} on {backend}: " + ", ".join(f"{key} {value:.4f}" for key, value in figures.items()))
    for name, folder in (("peanut", PEANUT), ("beet", BEET)):
        score = vegetation_score(edgeweed.load(mode="green"), folder)
        print(
            f"green on {name}: vegetation cell F1 {score.f1:.3f}, {score.empty_marked_share:.2%} of bare cells marked"
        )


if __name__ == "__main__":
    main()
