"""What a submitted annotation teaches."""

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.protocol import Labelling
from hoi_backend.labelstudio.responses import reviewed_readings
from hoi_models.scene import Scene


def taught_scene(config: EditorConfig, grid: FrameGrid, annotation: Labelling) -> Scene:
    items = [reading.item for reading in reviewed_readings(config, grid, annotation)]
    return Scene(labelled=((0.0, grid.video.duration),)).with_items(items)
