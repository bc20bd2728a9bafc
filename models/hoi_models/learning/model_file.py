"""A trained model as one safetensors file, with a JSON header."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from hoi_models.captions.model import CaptionModel, CaptionSettings, IdentityModel
from hoi_models.captions.mviml import Branch
from hoi_models.context import Context
from hoi_models.errors import ModelError
from hoi_models.events.model import EventModel, Proposer
from hoi_models.events.statistics import Counts
from hoi_models.geometry import Array
from hoi_models.learning.labels import Renames, fitted_to, renames_between
from hoi_models.learning.linear import Head
from hoi_models.ontology import Ontology
from hoi_models.relations.model import RelationModel, RelationSettings
from hoi_models.wording import key

MODEL_FORMAT: Literal[2] = 2
MAX_FILE_BYTES = 10**9
NETWORKS = {"relations": RelationModel, "captions": CaptionModel, "identity": IdentityModel}


class _Header(BaseModel):
    """Version 1 had only events, whose digests are `videos`."""

    version: Literal[1, 2]
    encoders: tuple[str, ...]
    ontology: Ontology
    videos: dict[str, str] = {}
    taught: dict[str, dict[str, str]] = {}
    renames: Renames
    proposer: tuple[bool, float, float, float, float] | None
    relations: RelationSettings | None = None
    captions: CaptionSettings | None = None
    identity: Branch | None = None


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """`taught` has, for each part, a digest of the labels that each of its training videos had."""

    events: EventModel
    encoders: tuple[str, ...]
    taught: dict[str, dict[str, str]]
    renames: Renames
    relations: RelationModel | None = None
    captions: CaptionModel | None = None
    identity: IdentityModel | None = None

    @property
    def videos(self) -> set[str]:
        return {video for own in self.taught.values() for video in own}

    def serving(self, ontology: Ontology, encoders: tuple[str, ...]) -> "TrainedModel":
        if encoders != self.encoders:
            raise ModelError(
                f"the model was trained on features of {' and '.join(self.encoders)}; use those, or retrain"
            )
        return self.fitted_to(ontology)

    def fitted_to(self, ontology: Ontology) -> "TrainedModel":
        relations, renamed = self.relations, renames_between(self.events.ontology, ontology)["predicate"]
        if relations and renamed:
            names = tuple(renamed.get(key(name), name) for name in relations.settings.predicates)
            relations = replace(relations, settings=replace(relations.settings, predicates=names))
        return replace(self, events=fitted_to(self.events, ontology), relations=relations)

    def applied_to(self, context: Context) -> Context:
        """The model is already fitted to the context's ontology."""
        parts: dict[str, Any] = {"relation_model": self.relations, "caption_model": self.captions}
        return replace(context, model=self.events, identity_model=self.identity, **parts)

    def to_bytes(self) -> bytes:
        model, proposer = self.events, self.events.proposer
        heads = {f"verb/{block}": head for block, head in model.verb_heads.items()}
        heads |= {f"noun/{block}": head for block, head in model.noun_heads.items()}
        heads |= {"span/lane": proposer.head} if proposer else {}
        arrays = {f"{name}/{part}": array for name, head in heads.items() for part, array in vars(head).items()}
        arrays |= {f"counts/{name}": array for name, array in vars(model.counts).items()}
        arrays |= {name: getattr(model, name) for name in ("weights", "onset_weights", "moment_weights")}
        networks = {part: network for part in NETWORKS if (network := getattr(self, part))}
        arrays |= {f"{part}/{name}": table for part, own in networks.items() for name, table in own.weights.items()}
        header = _Header(
            version=MODEL_FORMAT,
            encoders=self.encoders,
            ontology=model.ontology,
            taught=self.taught,
            renames=self.renames,
            proposer=proposer and tuple(getattr(proposer, field.name) for field in fields(Proposer)[1:]),
            **{part: network.settings for part, network in networks.items()},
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
        networks = {
            part: kind(
                settings,
                {name.removeprefix(f"{part}/"): arrays[name] for name in arrays if name.startswith(f"{part}/")},
            )
            for part, kind in NETWORKS.items()
            if (settings := getattr(header, part))
        }
        taught = {"events": header.videos} if header.version == 1 else header.taught
        return cls(model, header.encoders, taught, header.renames, **networks)


def _heads(arrays: dict[str, Array], kind: str) -> dict[str, Head]:
    blocks = sorted({name.split("/")[1] for name in arrays if name.startswith(f"{kind}/")})
    return {block: Head(arrays[f"{kind}/{block}/centre"], arrays[f"{kind}/{block}/weights"]) for block in blocks}
