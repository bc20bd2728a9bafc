"""The Label Studio backend and the `hoi` command. It imports `hoi_models`, never the reverse."""

import os

# Before torch loads. Its threads would spin while they wait, which beside a busy Label Studio makes training 8x slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
