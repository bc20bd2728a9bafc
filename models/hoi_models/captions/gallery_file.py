"""A gallery as one safetensors file, with a JSON header."""

from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from hoi_models.captions.gallery import Enrolment, Gallery, GalleryError


class _Header(BaseModel):
    version: Literal[1]
    encoder: str
    enrolments: list[tuple[str, str, bool]]
    removed: frozenset[str]


def gallery_to_bytes(gallery: Gallery, encoder: str) -> bytes:
    listed = [(one.name, one.source, one.from_annotation) for one in gallery.enrolments]
    header = _Header(version=1, encoder=encoder, enrolments=listed, removed=gallery.removed)
    arrays = {str(at): np.ascontiguousarray(one.portraits) for at, one in enumerate(gallery.enrolments)}
    return safetensors.numpy.save(arrays | {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)})


def gallery_from_bytes(content: bytes) -> tuple[Gallery, str]:
    """And the name of the encoder that its portraits come from."""
    try:
        arrays = safetensors.numpy.load(content)
        header = _Header.model_validate_json(arrays["header"].tobytes())
        listed = enumerate(header.enrolments)
        enrolments = tuple(
            Enrolment(name, source, arrays[str(at)], annotated) for at, (name, source, annotated) in listed
        )
    except (SafetensorError, KeyError, ValidationError) as error:
        raise GalleryError("the gallery's file is damaged, or a newer release wrote it") from error
    return Gallery(enrolments, header.removed), header.encoder
