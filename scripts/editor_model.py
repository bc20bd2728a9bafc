"""The editor's handling of results, as Label Studio 1.23 does it. The browser tests hold the real one to the same."""

import json
from copy import deepcopy
from typing import Any

from hoi_backend.labelstudio.protocol import Result

TYPES = {
    "onset": "number",
    **dict.fromkeys(["subject", "object", "caption", "entity", "ask", "note", "summary"], "textarea"),
}
VALUE_KEYS = {"number": "number", "textarea": "text", "choices": "choices"}


class Editor:
    """`regions` maps an id to its results by control; the first one carries the shape."""

    def __init__(self, results: list[Result], rate: float = 30.0) -> None:
        self.rate, self.drawn = rate, 0
        self.regions: dict[str, dict[str, Result]] = {}
        self.apply(results)

    def apply(self, reply: list[Result], stamp: str = "") -> None:
        """`stamp` is the region that is selected when the reply lands."""
        active = [deepcopy(r) for r in self.regions.get(stamp, {}).values() if r["type"] == "timelinelabels"]
        fresh: dict[str, dict[str, Result]] = {}
        for result in json.loads(json.dumps(reply)):
            fresh.setdefault(result["id"], {})[result["from_name"]] = result
        for region_id, region in fresh.items():
            for label in active:
                stamped = region.setdefault(label["from_name"], label | {"id": region_id, "value": {}})
                stamped["value"]["timelinelabels"] = label["value"]["timelinelabels"]
        self.regions |= fresh

    def head(self, region_id: str) -> Result:
        return next(iter(self.regions[region_id].values()))

    def label(self, region_id: str) -> str:
        value = self.head(region_id)["value"]
        return (value.get("labels") or value["timelinelabels"])[0]

    def ids(self, label: str) -> list[str]:
        return [region_id for region_id in self.regions if self.label(region_id) == label]

    def get(self, region_id: str, control: str) -> Any:
        if control in ("span", "boxes"):
            value = self.head(region_id)["value"]
            if control == "span":
                return value["ranges"][0]["start"], value["ranges"][0]["end"]
            return [
                [key[name] for name in ("frame", "enabled", "x", "y", "width", "height")] for key in value["sequence"]
            ]
        if (result := self.regions[region_id].get(control)) is None:
            return None
        value = result["value"][VALUE_KEYS.get(result["type"], result["type"])]
        value = value[0] if result["type"] == "taxonomy" else value
        return value[0] if isinstance(value, list) and not control.startswith("lock") else value

    def values(self, region_id: str) -> dict[str, Any]:
        names = [name for name in self.regions[region_id] if name not in ("span", "box")]
        extent = "boxes" if "box" in self.regions[region_id] else "span"
        return {name: self.get(region_id, name) for name in [extent, *names]}

    def set(self, region_id: str, control: str, value: Any) -> None:
        if control == "span":
            self.head(region_id)["value"]["ranges"] = [{"start": value[0], "end": value[1]}]
        elif value is None:
            self.regions[region_id].pop(control, None)
        else:
            kind = TYPES.get(control, "choices")
            stored = value if kind == "number" or isinstance(value, list) else [value]
            result: Result = {"id": region_id, "from_name": control, "to_name": "video", "type": kind}
            self.regions[region_id][control] = result | {"value": {VALUE_KEYS[kind]: stored}}

    def accept(self, region_id: str) -> None:
        if "box" in self.regions[region_id]:
            self.set(region_id, "track_ok", "confirmed")
        else:
            self.set(region_id, "review", None)

    def draw(self, label: str, start: int, end: int) -> str:
        return self._add(
            "span", "timelinelabels", {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}
        )

    def draw_box(self, label: str, x: float, y: float, width: float, height: float) -> str:
        keyframe = {"frame": 1, "enabled": True, "rotation": 0, "x": x, "y": y, "width": width, "height": height}
        return self._add("box", "videorectangle", {"sequence": [keyframe], "labels": [label]})

    def _add(self, control: str, kind: str, value: dict[str, Any]) -> str:
        self.drawn += 1
        region_id = f"drawn{self.drawn}"
        result: Result = {"id": region_id, "from_name": control, "to_name": "video", "type": kind, "origin": "manual"}
        self.regions[region_id] = {control: result | {"value": value}}
        return region_id

    def meta(self, region_id: str) -> dict[str, Any]:
        return self.head(region_id)["meta"]

    def save(self, label: str = "") -> list[Result]:
        """Every result repeats its region's shape and meta, and keyframes get a time that is one frame late."""
        saved = []
        for region_id in self.ids(label) if label else self.regions:
            head = self.head(region_id)
            shape = {key: value for key, value in head["value"].items() if key in ("ranges", "sequence")}
            if "sequence" in shape:
                shape["sequence"] = [key | {"time": key["frame"] / self.rate} for key in shape["sequence"]]
            for result in self.regions[region_id].values():
                saved.append(result | {"value": result["value"] | shape} | {k: head[k] for k in ["meta"] if k in head})
        return json.loads(json.dumps(saved))
