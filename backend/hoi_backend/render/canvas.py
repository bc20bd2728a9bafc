"""Text and colours that the timeline and the overlay share."""

from functools import lru_cache
from pathlib import Path

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from hoi_models.errors import HoiError

INK, PAPER, FAINT = "#1f2328", "#ffffff", "#d8dee4"
COLOURS = {
    "left hand": "#0969da",
    "right hand": "#bc4c00",
    "events": "#57606a",
    "relations": "#1a7f37",
    "captions": "#8250df",
    "person": "#cf222e",
    "hand": "#57606a",
    "object": "#1b7c83",
}
MAX_LETTERS = 400


class Pen:
    """Setting text costs more than all other drawing, so each line is set once and then pasted."""

    def __init__(self, size: int, font: Path | None = None) -> None:
        try:
            self.font = ImageFont.truetype(font or Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
        except OSError as error:
            raise HoiError(f"{font} is not a TrueType or OpenType font", "bad_font") from error
        self.height = round(size * 1.4)
        self._mask = lru_cache(maxsize=1024)(self._set)

    def width(self, text: str) -> int:
        return self._mask(text).width

    def write(self, image: Image.Image, x: float, y: float, text: str, colour: str, room: float | None = None) -> None:
        """Cut off after `room` pixels."""
        mask = self._mask(text)
        if room is not None and room < mask.width:
            mask = mask.crop((0, 0, max(0, int(room)), mask.height))
        image.paste(colour, (round(x), round(y)), mask)

    def tag(self, image: Image.Image, x: float, y: float, text: str, colour: str) -> None:
        """White on a colour, moved into the picture if need be."""
        width = self.width(text) + 8
        x, y = max(0, min(x, image.width - width)), max(0, min(y, image.height - self.height))
        ImageDraw.Draw(image).rectangle((x, y, x + width, y + self.height), colour)
        self.write(image, x + 4, y, text, PAPER)

    def _set(self, text: str) -> Image.Image:
        line = " ".join(text[:MAX_LETTERS].split())
        mask = Image.new("L", (round(self.font.getlength(line)) + 1, self.height))
        ImageDraw.Draw(mask).text((0, self.height / 2), line, 255, self.font, anchor="lm")
        return mask
