"""A trained model as one safetensors file, with a JSON header."""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from hoi_models.errors import ModelError
from hoi_models.events.model import EventModel, Proposer
from hoi_models.events.statistics import Counts
from hoi_models.geometry import Array
from hoi_models.learning.labels import Renames, fitted_to
from hoi_models.learning.linear import Head
from hoi_models.ontology import Ontology

MODEL_FORMAT: Literal[1] = 1
MAX_FILE_BYTES = 10**9


class _Header(BaseModel):
    version: Literal[1]
    encoders: tuple[str, ...]
    ontology: Ontology
    videos: dict[str, str]
    renames: Renames
    proposer: tuple[bool, float, float, float, float] | None


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """`videos` has a digest of the labels that each training video had."""

    events: EventModel
    encoders: tuple[str, ...]
    videos: dict[str, str]
    renames: Renames

    def serving(self, ontology: Ontology, encoders: tuple[str, ...]) -> EventModel:
        if encoders != self.encoders:
            raise ModelError(
                f"the model was trained on features of {' and '.join(self.encoders)}; use those, or retrain"
            )
        return fitted_to(self.events, ontology)

    def to_bytes(self) -> bytes:
        model, proposer = self.events, self.events.proposer
        heads = {f"verb/{block}": head for block, head in model.verb_heads.items()}
        heads |= {f"noun/{block}": head for block, head in model.noun_heads.items()}
        heads |= {"span/lane": proposer.head} if proposer else {}
        arrays = {f"{name}/{part}": array for name, head in heads.items() for part, array in vars(head).items()}
        arrays |= {f"counts/{name}": array for name, array in vars(model.counts).items()}
        arrays |= {name: getattr(model, name) for name in ("weights", "onset_weights", "moment_weights")}
        header = _Header(
            version=MODEL_FORMAT,
            encoders=self.encoders,
            ontology=model.ontology,
            videos=self.videos,
            renames=self.renames,
            proposer=proposer and tuple(getattr(proposer, field.name) for field in fields(Proposer)[1:]),
        )
        arrays["header"] = np.frombuffer(header.model_dump_json().encode(), np.uint8)
        return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items() if v is not None})

    @classmethod
    def from_bytes(cls, content: bytes) -> "TrainedModel":
        try:
            arrays = safetensors.numpy.load(content)
            header = _Header.model_validate_json(arrays["header"].tobytes())
            model = EventModel(
                ontology=header.ontology,
                counts=Counts(*(arrays[f"counts/{field.name}"] for field in fields(Counts))),
                verb_heads=_heads(arrays, "verb"),
                noun_heads=_heads(arrays, "noun"),
                weights=arrays["weights"],
                onset_weights=arrays["onset_weights"],
                moment_weights=arrays.get("moment_weights"),
                proposer=Proposer(_heads(arrays, "span")["lane"], *header.proposer) if header.proposer else None,
            )
        except (SafetensorError, KeyError, ValidationError) as error:
            raise ModelError("it is not a model from `hoi train`, or a newer release wrote it", "bad_model") from error
        return cls(model, header.encoders, header.videos, header.renames)


def _heads(arrays: dict[str, Array], kind: str) -> dict[str, Head]:
    blocks = sorted({name.split("/")[1] for name in arrays if name.startswith(f"{kind}/")})
    return {block: Head(arrays[f"{kind}/{block}/centre"], arrays[f"{kind}/{block}/weights"]) for block in blocks}
