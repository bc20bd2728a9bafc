"""DETR. Its unsure queries are kept too: they box things for which it has no class."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
import torch
from transformers import AutoModelForObjectDetection

from hoi_models.geometry import Array, areas, box_around, clip_boxes, iou
from hoi_models.perception.observations import Detections
from hoi_models.perception.runtime import Runtime, load_pretrained
from hoi_models.scene import PERSON

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MIN_OBJECTNESS = 0.04
DUPLICATE_IOU = 0.6


@dataclass
class Detector:
    name: str
    runtime: Runtime
    size: int

    def __post_init__(self) -> None:
        model = load_pretrained(AutoModelForObjectDetection, self.name)
        _fold_batch_norms(model)
        self._model = self.runtime.place(model, "model").to(memory_format=torch.channels_last)
        self.classes = [
            model.config.id2label.get(index, "") for index in range(model.class_labels_classifier.out_features - 1)
        ]
        self._person = self.classes.index(PERSON)

    @torch.inference_mode()
    def detect(self, images: list[Array]) -> list[Detections]:
        height, width = images[0].shape[:2]
        # Equal area, so that every shape of video costs the same: `size` is the width of a 16:9 picture.
        scale = self.size * 0.75 / np.sqrt(width * height)
        shape = (max(32, round(width * scale)), max(32, round(height * scale)))
        resized = [cv2.resize(image, shape, interpolation=cv2.INTER_LINEAR) for image in images]
        output = self._model(pixel_values=self.runtime.pixels(resized, IMAGENET_MEAN, IMAGENET_DEVIATION))
        probabilities = output.logits.float().softmax(-1)[..., :-1].cpu().numpy()
        shapes = output.pred_boxes.float().cpu().numpy() * [width, height, width, height]
        boxes = clip_boxes(box_around(shapes[..., :2], shapes[..., 2:]), width, height)
        return [self._distinct(*per_image) for per_image in zip(boxes, probabilities, strict=True)]

    def _distinct(self, boxes: Array, probabilities: Array) -> Detections:
        objectness = probabilities.sum(axis=1)
        is_person = probabilities[:, self._person] > objectness / 2
        duplicates = (iou(boxes[:, None], boxes) > DUPLICATE_IOU) & (is_person[:, None] == is_person)
        kept: list[int] = []
        for query in np.argsort(-objectness):
            if objectness[query] >= MIN_OBJECTNESS and areas(boxes[query]) > 9 and not duplicates[query, kept].any():
                kept.append(int(query))
        return Detections(boxes[kept], objectness[kept], probabilities[kept], is_person[kept])


@torch.no_grad()
def _fold_batch_norms(model: torch.nn.Module) -> None:
    """Frozen batch norms are affine, so each goes into the convolution before it, saving a pass over memory."""
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (_, conv), (name, norm) in pairwise(children):
            if isinstance(conv, torch.nn.Conv2d) and conv.bias is None and "FrozenBatchNorm" in type(norm).__name__:
                stats = norm.state_dict()
                scale = stats["weight"] * (stats["running_var"] + 1e-5).rsqrt()
                conv.weight.mul_(scale[:, None, None, None])
                conv.bias = torch.nn.Parameter(stats["bias"] - stats["running_mean"] * scale)
                setattr(parent, name, torch.nn.Identity())
