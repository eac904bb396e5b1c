"""Real engine builds with no GPU: TensorRT for RTX compiles on the CPU. It cannot load what it builds."""

import subprocess
import sys
import tempfile
from pathlib import Path

from edgeweed.backends.tensorrt_build import build_engine
from edgeweed.core.errors import InputError


def build_with_rtx(graph: bytes) -> bytes:
    """The engine that edgeweed's own builder makes. Raises its InputError if TensorRT refuses the graph."""
    with tempfile.TemporaryDirectory() as folder:
        source, engine = Path(folder, "graph.onnx"), Path(folder, "graph.engine")
        source.write_bytes(graph)
        # It runs apart, because a process can load only one TensorRT library, and never unload it.
        command = [sys.executable, "-m", "edgeweed.rigs.rtx", str(source), str(engine)]
        done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
        if done.returncode == InputError.exit_status:
            raise InputError(done.stdout.strip())
        if done.returncode:
            raise RuntimeError(f"the build ended with status {done.returncode}: {done.stderr}")
        return engine.read_bytes()


if __name__ == "__main__":
    import tensorrt_rtx

    try:
        Path(sys.argv[2]).write_bytes(build_engine(tensorrt_rtx, Path(sys.argv[1]).read_bytes())[0])
    except InputError as refusal:
        print(refusal)
        sys.exit(refusal.exit_status)
