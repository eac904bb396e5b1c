"""The peer's side of benchmarks.speed. It runs in the peer's own environment, and takes one JSON request a line."""

import json
import os
import sys
import time

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1")
sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF then use their do-nothing stand-in


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print

    import numpy as np
    from ultralytics import YOLO

    frames, models = np.load(sys.argv[1]), {}
    for request in map(json.loads, sys.stdin):
        if "export" in request:
            reply = YOLO(request["export"]).export(
                format="openvino", quantize=8, imgsz=(384, 512), data=request["data"]
            )
        else:
            if (path := request["time"]) not in models:
                models[path] = YOLO(path, task="detect")
            reply = []
            for frame in frames:
                started_s = time.perf_counter()
                models[path].predict(frame, imgsz=(384, 512), conf=0.25, iou=0.7, verbose=False)
                reply.append(time.perf_counter() - started_s)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
