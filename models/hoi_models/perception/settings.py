"""What decides the content of Evidence, and so its cache key."""

import hashlib
from pathlib import Path

from pydantic import BaseModel, Field

# Raise it when the same settings would give Evidence that differs by more than a device's rounding.
PERCEPTION_VERSION = 2


class PerceptionSettings(BaseModel):
    detector: str = "facebook/detr-resnet-50"
    encoder: str = "google/siglip2-base-patch16-224"
    layout_encoder: str = "facebook/dinov2-small"
    hand_models: Path | None = None
    caption_decoder: str | None = None
    device: str = "auto"
    full_precision: bool = False
    sample_rate: float = Field(10.0, gt=0, le=60)
    detect_every: int = Field(5, ge=1)
    detector_size: int = Field(576, ge=128, le=1344)
    crop_size: int = Field(176, ge=64, le=512)

    @property
    def encoders(self) -> tuple[str, ...]:
        """What a trained model depends on. A hub name and a folder of that name count as one."""
        return Path(self.encoder).name, Path(self.layout_encoder).name

    @property
    def fingerprint(self) -> str:
        settings = self.model_dump_json(
            include=set(PerceptionSettings.model_fields) - {"device", "hand_models", "caption_decoder"}
        )
        return f"v{PERCEPTION_VERSION}-{hashlib.sha256(settings.encode()).hexdigest()[:10]}"
