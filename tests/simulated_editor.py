"""The editor's handling of results, as Label Studio 1.23 does it. The browser tests hold the real one to the same."""

import json
from copy import deepcopy

import synthetic
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.editing import TaskEditor
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.labelstudio.regions import split_regions
from hoi_backend.labelstudio.template import labelling_config

CONFIG = labelling_config(synthetic.ONTOLOGY)
TYPES = {"onset": "number", **dict.fromkeys(["subject", "object", "caption", "entity", "ask", "note"], "textarea")}
VALUE_KEYS = {"number": "number", "textarea": "text", "choices": "choices"}


class MemoryLog(dict):
    def get(self, batch_ids):
        return {batch: self[batch] for batch in batch_ids if batch in self}

    def put(self, batch_id, sent):
        self[batch_id] = sent


class Editor:
    """`regions` maps an id to its results by control; the first one carries the shape."""

    def __init__(self, results, rate=30.0):
        self.rate, self.regions, self.drawn = rate, {}, 0
        self.apply(results)

    def apply(self, reply, stamp=None):
        """`stamp` is the region that is selected when the reply lands."""
        active = [deepcopy(r) for r in self.regions.get(stamp, {}).values() if r["type"] == "timelinelabels"]
        fresh = {}
        for result in json.loads(json.dumps(reply)):
            fresh.setdefault(result["id"], {})[result["from_name"]] = result
        for region_id, region in fresh.items():
            for label in active:
                stamped = region.setdefault(label["from_name"], label | {"id": region_id, "value": {}})
                stamped["value"]["timelinelabels"] = label["value"]["timelinelabels"]
        self.regions |= fresh

    def head(self, region_id):
        return next(iter(self.regions[region_id].values()))

    def label(self, region_id):
        value = self.head(region_id)["value"]
        return (value.get("labels") or value["timelinelabels"])[0]

    def ids(self, label):
        return [region_id for region_id in self.regions if self.label(region_id) == label]

    def get(self, region_id, control):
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

    def values(self, region_id):
        names = [name for name in self.regions[region_id] if name not in ("span", "box")]
        extent = "boxes" if "box" in self.regions[region_id] else "span"
        return {name: self.get(region_id, name) for name in [extent, *names]}

    def set(self, region_id, control, value):
        if control == "span":
            self.head(region_id)["value"]["ranges"] = [{"start": value[0], "end": value[1]}]
        elif value is None:
            self.regions[region_id].pop(control, None)
        else:
            kind = TYPES.get(control, "choices")
            stored = value if kind == "number" or isinstance(value, list) else [value]
            result = {"id": region_id, "from_name": control, "to_name": "video", "type": kind}
            self.regions[region_id][control] = result | {"value": {VALUE_KEYS[kind]: stored}}

    def accept(self, region_id):
        if "box" in self.regions[region_id]:
            self.set(region_id, "track_ok", "confirmed")
        else:
            self.set(region_id, "review", None)

    def draw(self, label, start, end):
        return self._add(
            "span", "timelinelabels", {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}
        )

    def draw_box(self, label, x, y, width, height):
        keyframe = {"frame": 1, "enabled": True, "rotation": 0, "x": x, "y": y, "width": width, "height": height}
        return self._add("box", "videorectangle", {"sequence": [keyframe], "labels": [label]})

    def _add(self, control, kind, value):
        self.drawn += 1
        region_id = f"drawn{self.drawn}"
        result = {"id": region_id, "from_name": control, "to_name": "video", "type": kind, "origin": "manual"}
        self.regions[region_id] = {control: result | {"value": value}}
        return region_id

    def meta(self, region_id):
        return self.head(region_id)["meta"]

    def save(self, label=None):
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


class Session:
    """One annotator on one task, against the adapter and the models with no server between."""

    def __init__(self, xml=CONFIG, rate=30.0, rounds=2):
        self.config, self.log, self.rate = parse_config(xml), MemoryLog(), rate
        self.context = synthetic.context(rounds, self.config.ontology)
        self.grid = FrameGrid(rate, self.context.evidence.video)
        self.task = {"id": 1, "data": {}, "annotations": [], "drafts": [], "predictions": []}
        self.task["predictions"] = [self.backend().predict()]
        self.editor = Editor(self.task["predictions"][0]["result"], rate)

    def backend(self):
        return TaskEditor(self.config, self.grid, self.context, self.log, Task(**self.task))

    def autosave(self):
        edited = self.task["annotations"][-1]["id"] if self.task["annotations"] else None
        self.task["drafts"] = [{"result": self.editor.save(), "annotation": edited}]

    def submit(self):
        self.task |= {"annotations": [{"id": 7, "result": self.editor.save()}], "drafts": []}

    def request(self, region_id):
        self.editor.set(region_id, "ask", "refresh")
        live = split_regions(self.config, self.editor.save(self.editor.label(region_id)))[0]
        return self.backend().refresh(live)["result"]

    def refresh(self, region_id, selected=None):
        """The ids that the reply replaced or added."""
        reply = self.request(region_id)
        self.editor.apply(reply, stamp=selected or region_id)
        return {result["id"] for result in reply}


def drawn_annotation(events, rate=30):
    """What an annotator leaves who draws these events from nothing."""
    editor = Editor([], rate)
    for event in events:
        drawn = editor.draw("Event", round(event["start"] * rate) + 1, round(event["end"] * rate))
        for name in ("verb", "noun"):
            editor.set(drawn, name, event[name])
        editor.set(drawn, "hand", event["hand"].title())
        editor.set(drawn, "onset", round(event["onset"] * rate) + 1)
    return editor.save()
