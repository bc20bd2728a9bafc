"""The heavy step behind the cache. The backbones load on the first miss and stay loaded."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hoi_backend.settings import Settings
from hoi_backend.store.cache import Cache
from hoi_models.captions.model import CaptionModel
from hoi_models.context import Context
from hoi_models.errands import Clip, Tell
from hoi_models.evidence import Evidence
from hoi_models.geometry import Array
from hoi_models.lexicon import Lexicon, Prompts, embed_prompts, lexicon_prompts
from hoi_models.ontology import Ontology
from hoi_models.perception.probes import PROBE_PROMPTS, Probes
from hoi_models.progress import OnProgress, unwatched
from hoi_models.scene import Keyframe
from hoi_models.video import content_hash, probe

if TYPE_CHECKING:
    from hoi_models.learning.teacher import Teacher
    from hoi_models.perception.encoder import TextEncoder
    from hoi_models.perception.observer import Observer

PHRASES_AT_ONCE = 64
DECODERS = ("google/flan-t5-small", "google/flan-t5-base")


class Analyst:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.cache, self.teller = Cache(settings), lru_cache(maxsize=2)(self._teller)
        self._phrases: dict[str, Array] = {}  # so that adding one noun does not embed the other three hundred again

    @cached_property
    def observer(self) -> "Observer":
        from hoi_models.perception.observer import Observer

        return Observer(self._settings, self._settings.hand_models or self._settings.private_home() / "hand-models")

    @cached_property
    def _texts(self) -> "TextEncoder":
        from hoi_models.perception.encoder import TextEncoder
        from hoi_models.perception.runtime import Runtime

        return TextEncoder(self._settings.encoder, Runtime.choose(self._settings))

    def analyse(self, path: Path, on_progress: OnProgress = unwatched) -> tuple[str, Evidence]:
        """The video's content hash and its evidence."""
        video_hash = content_hash(path)
        if (evidence := self.cache.evidence(video_hash)) is None:
            from hoi_models.perception.assemble import Assembler

            video = probe(path)
            seen = self.observer.observe(path, lambda seconds: on_progress(seconds / video.duration))
            evidence = Assembler(video, seen, Probes.from_tables(self._words(PROBE_PROMPTS))).evidence()
            self.cache.put_evidence(video_hash, evidence)
        return video_hash, evidence

    def lexicon(self, ontology: Ontology, on_progress: OnProgress = unwatched) -> Lexicon:
        return Lexicon(**self._words(lexicon_prompts(ontology), on_progress))

    def follow(
        self, path: Path, evidence: Evidence, box: Keyframe, on_progress: OnProgress = unwatched
    ) -> tuple[Keyframe, ...]:
        from hoi_models.perception.follower import follow

        return follow(path, evidence, box, on_progress)

    def tell(self, context: Context, clips: Sequence[Clip]) -> list[list[str]]:
        assert context.caption_model  # drafting asks only when there is one
        return self.teller(context.caption_model)(context, clips) if clips else []

    def teacher(self, ontology: Ontology, pause: Callable[[], None] = lambda: None) -> "Teacher":
        from hoi_models.learning.parts import Means
        from hoi_models.learning.teacher import Teacher

        return Teacher(Means(ontology, partial(self.lexicon, ontology), self.hardware, pause), self._settings.encoders)

    def hardware(self) -> tuple[str, str]:
        """The pretrained caption decoder that suits the device, and the device."""
        from hoi_models.perception.runtime import Runtime

        device = Runtime.choose(self._settings).device
        return self._settings.caption_decoder or DECODERS[device.type == "cuda"], str(device)

    def _teller(self, model: CaptionModel) -> Tell:
        from hoi_models.captions.decoder import Captioner

        return Captioner(model, self.hardware()[1]).tell

    def _embedded(self, on_progress: OnProgress, phrases: Sequence[str]) -> Array:
        new = [phrase for phrase in phrases if phrase not in self._phrases]
        for first in range(0, len(new), PHRASES_AT_ONCE):
            batch = new[first : first + PHRASES_AT_ONCE]
            self._phrases.update(zip(batch, self._texts.embed(batch), strict=True))
            on_progress(first / len(new))
        return np.array([self._phrases[phrase] for phrase in phrases])

    def _words(self, prompts: Prompts, on_progress: OnProgress = unwatched) -> dict[str, Array]:
        if (tables := self.cache.words(prompts)) is None:
            tables = embed_prompts(prompts, partial(self._embedded, on_progress))
            self.cache.put_words(prompts, tables)
        return tables
