"""What an open editor holds besides the regions that it sent: the other kinds, and what was deleted."""

from dataclasses import dataclass

from hoi_backend.labelstudio.batches import BatchLog, Sent, batches_in
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.protocol import MODEL_VERSION, Labelling, Result, Task
from hoi_backend.labelstudio.reading import read_regions
from hoi_backend.labelstudio.regions import Region, split_regions


@dataclass(frozen=True)
class EditorState:
    """`others` are saved regions with other labels than the live ones. `submitted` is the annotation being edited."""

    live: list[Region]
    others: list[Region]
    submitted: list[Region]
    batches: list[str]
    gone: list[Sent]


@dataclass(frozen=True)
class SavedState:
    config: EditorConfig
    grid: FrameGrid
    task: Task
    log: BatchLog

    def around(self, live: list[Region]) -> EditorState:
        labels, live_ids = {region.label for region in live}, {region.id for region in live}
        saved, submitted, is_theirs = self._began_from(live)
        others = [region for region in saved if region.label not in labels and region.id not in live_ids]
        batches = batches_in(live) or (batches_in(saved) if is_theirs else [])
        gone = [sent for sent in self.missing(batches, live + others) if sent.label in labels]
        gone += [sent for sent in self.missing(batches_in(saved + live), live + others) if sent.label not in labels]
        return EditorState(live, others, submitted, batches, gone)

    def missing(self, batches: list[str], present: list[Region]) -> list[Sent]:
        logged = self.log.get(batches)
        for prediction in self.task.predictions if len(logged) < len(batches) else ():
            # An imported prediction was never logged here, but it is its own record.
            regions = self._regions(prediction.result)
            sent = [Sent.of(one.item, one.region.label) for one in read_regions(self.config, self.grid, regions)]
            logged |= {batch: sent for batch in batches_in(regions)[-1:] if batch in batches and batch not in logged}
        here = {(region.kind, region.id) for region in present}
        every = {(one.kind, one.id): one for sent in logged.values() for one in sent}
        return [one for name, one in every.items() if name not in here]

    def _began_from(self, live: list[Region]) -> tuple[list[Region], list[Region], bool]:
        """The saved regions that this editor began from, the annotation that it edits, and if it surely is its own.

        Drafts are the caller's. Without one, the request does not say which annotation is open, so we take the
        annotation or prediction that the live regions agree with most.
        """
        task = self.task
        ours = [prediction for prediction in task.predictions if prediction.model_version == MODEL_VERSION]
        candidates = task.drafts or [*task.submitted, *ours[-1:]] or [Labelling()]
        # With nothing to choose between, the saved copies of the live regions need not be read.
        unread = {region.id for region in live} if len(candidates) == 1 and task.drafts else set()
        parsed = [(one, self._regions([r for r in one.result if str(r.get("id")) not in unread])) for one in candidates]
        chosen, regions = min(parsed, key=lambda entry: _disagreement(live, entry[1]) if len(parsed) > 1 else 0)
        if not task.drafts:
            is_annotation = any(chosen is annotation for annotation in task.submitted)
            return regions, regions if is_annotation else [], is_annotation
        edited = next((a.result for a in task.submitted if chosen.annotation and a.id == chosen.annotation), [])
        return regions, self._regions(edited), True

    def _regions(self, results: list[Result]) -> list[Region]:
        return split_regions(self.config, results)[0]


def _disagreement(live: list[Region], saved: list[Region]) -> int:
    def facts(regions: list[Region]) -> set[tuple[str, str, str]]:
        found = {(region.id, "review", str(region.to_review)) for region in regions}
        return found | {
            (r.id, name, str(value))
            for r in regions
            for name, value in r.values.items()
            if name not in ("ask", "summary")
        }

    labels = {region.label for region in live}
    return len(facts(live) ^ facts([region for region in saved if region.label in labels]))
