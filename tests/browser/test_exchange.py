"""Imports, exports and a small study against real Label Studio."""

import json
import time
from dataclasses import replace

import pandas as pd

import synthetic
from clips import write_clip
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.training import train
from hoi_models.perception.settings import PerceptionSettings
from hoi_models.video import probe
from simulated_editor import drawn_annotation


def test_imported_labels_are_the_reference_of_a_study(stack, editor, tmp_path):
    videos = [write_clip(tmp_path / f"clip {number}.mp4", rate="10", count=250 + number) for number in range(2)]
    for video in videos:
        stack.seed(video, replace(synthetic.evidence(3), video=probe(video)))
    events, api = synthetic.habitual_events(), stack.client.api
    pd.DataFrame(event | {"video": video.name} for video in videos for event in events).to_csv(tmp_path / "old.csv")
    stack.hoi("import", tmp_path / "old.csv", "-o", tmp_path / "scenes")
    project = stack.project(*videos, ontology=tmp_path / "scenes/ontology.yaml")
    stack.hoi("import", tmp_path / "old.csv", "--project", project)
    stack.hoi("export", "--project", project, "--format", "epic-kitchens", "-o", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/actions.csv")
    assert rows["start_frame"].tolist() == [round(event["start"] * 10) + 1 for event in events] * 2

    learned = train(synthetic.HABITS, [synthetic.lesson("other")])
    (tmp_path / "model").write_bytes(TrainedModel(learned, PerceptionSettings().encoders, {}, {}).to_bytes())
    options = "--participants", "<Ada>", "--model", tmp_path / "model", "--backend-url", stack.backend_url
    stack.hoi("study", "assign", "--project", project, *options, "-o", tmp_path / "study.json")
    manual, assisted = (own["project"] for own in json.loads((tmp_path / "study.json").read_text())["sessions"])
    while not api.predictions.list(project=assisted):
        time.sleep(0.5)
    (task,) = stack.client.tasks(manual)
    assert (api.ml.list(project=manual), task.annotations, task.predictions) == ([], [], [])
    api.annotations.create(task.id, result=drawn_annotation(events, rate=10), lead_time=90)

    editor.open(assisted)
    assert editor.state().get("e1", "verb") == events[0]["verb"]  # only the frozen model knows this word
    editor.accept("e1")
    editor.refresh()
    editor.delete("e2")
    editor.submit()
    stack.hoi("study", "export", "--study", tmp_path / "study.json", "-o", tmp_path / "tables")
    trials = pd.read_parquet(tmp_path / "tables/trials.parquet")
    columns = ["participant", "condition", "actions", "refreshes", "matched_events"]
    assert trials[columns].to_numpy().tolist() == [["<Ada>", "Manual", 45, 0, 9], ["<Ada>", "Full Assist", 3, 1, 8]]
    assert trials["seconds"].gt(0).all()
