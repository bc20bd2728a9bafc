"""The work of Label Studio's stock video backend: yolov8n with BoT-SORT on every frame. Prints seconds per video.

It runs in an environment of its own, since ultralytics is AGPL. The weights are random, which is a lower bound.
"""

import os
import sys
import time

if __name__ == "__main__":
    os.environ["YOLO_OFFLINE"] = "true"
    import torch
    from ultralytics import YOLO

    model = YOLO("yolov8n.yaml")
    next(model.track(sys.argv[1], stream=True, verbose=False))
    torch.set_num_threads(os.cpu_count() or 1)  # ultralytics leaves one core idle
    for path in sys.argv[1:]:
        started = time.perf_counter()
        for _ in model.track(path, stream=True, verbose=False, tracker="botsort.yaml"):
            pass
        print("seconds", time.perf_counter() - started)
