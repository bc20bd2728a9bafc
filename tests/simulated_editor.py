"""An annotator's session against the adapter and the models, with no server between."""

import synthetic
from editor_model import Editor
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.editing import TaskEditor
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.labelstudio.regions import split_regions
from hoi_backend.labelstudio.template import labelling_config
from hoi_models.control.policy import NO_HISTORY

CONFIG = labelling_config(synthetic.ONTOLOGY)


class MemoryLog(dict):
    def get(self, batch_ids):
        return {batch: self[batch] for batch in batch_ids if batch in self}

    def put(self, batch_id, sent):
        self[batch_id] = sent


class Session:
    def __init__(self, xml=CONFIG, rate=30.0, rounds=2, policy=NO_HISTORY):
        self.policy = policy
        self.config, self.log, self.rate = parse_config(xml), MemoryLog(), rate
        self.context = synthetic.context(rounds, self.config.ontology)
        self.grid = FrameGrid(rate, self.context.evidence.video)
        self.task = {"id": 1, "data": {}, "annotations": [], "drafts": [], "predictions": []}
        self.task["predictions"] = [self.backend().predict()]
        self.editor = Editor(self.task["predictions"][0]["result"], rate)

    def backend(self):
        return TaskEditor(self.config, self.grid, self.context, self.log, Task(**self.task), policy=self.policy)

    def autosave(self):
        edited = self.task["annotations"][-1]["id"] if self.task["annotations"] else None
        self.task["drafts"] = [{"result": self.editor.save(), "annotation": edited}]

    def submit(self):
        self.task |= {"annotations": [{"id": 7, "result": self.editor.save()}], "drafts": []}

    def request(self, region_id, text="refresh"):
        self.editor.set(region_id, "ask", text)
        live = split_regions(self.config, self.editor.save(self.editor.label(region_id)))[0]
        return self.backend().refresh(live)["result"]

    def refresh(self, region_id, selected=None, text="refresh"):
        """The ids that the reply replaced or added."""
        reply = self.request(region_id, text)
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
