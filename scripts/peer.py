"""The work of Label Studio's stock video backend: yolov8n with BoT-SORT on every frame. Prints seconds per video.

It runs in an environment of its own, since ultralytics is AGPL. The weights are random, which is a lower bound.
"""

import os
import sys
import time
from functools import partial

if __name__ == "__main__":
    cores = len(os.sched_getaffinity(0))
    os.environ |= {"YOLO_OFFLINE": "true", "OMP_NUM_THREADS": str(cores)}
    os.environ.pop("OMP_WAIT_POLICY", None)  # ours, which would slow it down
    import torch
    from ultralytics import YOLO
    from ultralytics.utils import torch_utils

    torch_utils.NUM_THREADS = cores  # or it would leave one core idle
    track = partial(YOLO("yolov8n.yaml").track, stream=True, verbose=False, tracker="botsort.yaml")
    for _ in zip(range(10), track(sys.argv[1]), strict=False):
        pass
    for path in sys.argv[1:]:
        started = time.perf_counter()
        for _ in track(path):
            pass
        print("seconds", time.perf_counter() - started)
        assert torch.get_num_threads() == cores
