"""The peer's side of the benchmarks. It runs in the peer's own environment, and takes one JSON request a line."""

import functools
import json
import os
import sys
import time

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1")
sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF then use their do-nothing stand-in


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print

    import cv2
    import numpy as np
    from ultralytics import YOLO

    model, options = functools.cache(lambda path: YOLO(path, task="detect")), {"imgsz": (384, 512), "verbose": False}
    for request in map(json.loads, sys.stdin):
        if "export" in request:
            reply = YOLO(request["export"]).export(
                format="openvino", quantize=8, imgsz=(384, 512), data=request["data"]
            )
        elif "stream" in request:
            results = model(request["stream"]).predict(request["folder"], stream=True, conf=0.25, iou=0.7, **options)
            times_s = [time.perf_counter() for _ in results]
            reply = (len(times_s) - 1) / (times_s[-1] - times_s[0])
        elif "jpegs" in request:
            reply = []
            for data in [np.fromfile(path, np.uint8) for path in request["jpegs"]]:
                started_s = time.perf_counter()
                model(request["time"]).predict(cv2.imdecode(data, cv2.IMREAD_COLOR), conf=0.25, iou=0.7, **options)
                reply.append(time.perf_counter() - started_s)
        else:
            reply = []
            for frame in np.load(request["frames"]):
                started_s = time.perf_counter()
                model(request["time"]).predict(frame, conf=0.25, iou=0.7, **options)
                reply.append(time.perf_counter() - started_s)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
