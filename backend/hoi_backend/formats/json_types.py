"""Checked values that the JSON formats share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from hoi_backend.formats.clock import MAX_FPS
from hoi_models.scene import Box

MAX_FRAMES = 20_000_000


def upright(box: Box) -> Box:
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError(f"the box {list(box)} should be left, top, right, bottom")
    return box


class Checked(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)


Frame = Annotated[int, Field(ge=0, le=MAX_FRAMES)]
Rate = Annotated[float, Field(gt=0, le=MAX_FPS)]
Pixels = Annotated[int, Field(gt=0, le=100_000)]
Corners = Annotated[Box, AfterValidator(upright)]
