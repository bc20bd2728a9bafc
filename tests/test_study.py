"""A study's tables and measures, each against a small case whose answer is worked out beside it."""

import json
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from lxml import html

import synthetic
from fake_client import FakeClient, hoi, measured
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.settings import load_settings
from hoi_backend.store.projects import StoredBatches
from hoi_backend.store.trace import Trace
from hoi_backend.study.agreement import agreement
from hoi_backend.study.assign import study_config
from hoi_backend.study.measures import Behaviour, Comparison, main_results
from hoi_backend.study.plan import Condition, StudyError, counterbalanced
from hoi_backend.study.source import study_tables
from hoi_backend.study.tables import SCHEMAS
from hoi_backend.study.workload import read_workload
from hoi_backend.workspace import Workspace
from hoi_models.events.model import EventModel
from hoi_models.learning.model_file import TrainedModel
from simulated_editor import CONFIG, Session, drawn_annotation

MANUAL = CONFIG.replace("<Video ", '<Video hoi-authority="off" ')
TLX = "participant,condition,mental,physical,temporal,performance,effort,frustration\n7,manual,5,1,6,2,4,3\n"


pytestmark = pytest.mark.filterwarnings("ignore:Ground-truth annotations")


def event(hand, start, onset, end, verb="take", noun="cup"):
    return {"hand": hand, "start": start, "onset": onset, "end": end, "verb": verb, "noun": noun}


REFERENCE = [event("left", 0, 1, 2), event("left", 4, 5, 6), event("right", 8, 9, 10), event("right", 12, 13, 14)]
ATTEMPT = [
    event("left", 0, 1 + 5 / 30, 4),  # tIoU 0.5 and 5 frames late: just complete
    event("left", 4, 5 + 6 / 30, 6),  # tIoU 1, but 6 frames late
    event("right", 9.5, 9.5, 10, "cut"),  # tIoU 0.25, 15 frames late, the wrong verb
    event("left", 12, 13, 14),  # the wrong hand: no match
    event("left", 15, 15, 16),
]


def by(user, result, **more):
    return {"completed_by": user, "result": result, "lead_time": 60.0} | more


@pytest.fixture
def client(monkeypatch, tmp_path):
    monkeypatch.setenv("HOI_HOME", str(tmp_path / "home"))
    return FakeClient(monkeypatch)


@pytest.fixture
def manual(client):
    truth = by(1, drawn_annotation(REFERENCE), ground_truth=True)
    client.add(1, MANUAL, measured("a.mp4"), truth, by(7, drawn_annotation(ATTEMPT)))
    client.add(1, MANUAL, measured("b.mp4"), by(7, drawn_annotation(REFERENCE[:1]), lead_time=20.0))


@pytest.fixture
def assisted(client):
    """Annotator 7 answers e1 to e5, which have six suggested fields each, and names the person."""
    workspace, session, key = Workspace(load_settings()), Session(), "2.1700000000"
    workspace.projects.remember(key, label_config=CONFIG)
    editor, trace = session.editor, Trace(workspace.database, key)
    for region in ("e1", "e2"):
        editor.accept(region)
    session.refresh("e2")
    editor.set("e2", "verb", "cut")  # accepted, then changed
    editor.set("e3", "noun", "jar")  # changed
    editor.set("e3", "span", (152, 200))  # changed
    editor.set("e4", "onset", None)  # emptied
    del editor.regions["e5"]
    editor.set("P1", "entity", "Ada Secret")
    editor.set(editor.ids("Caption")[0], "caption", "Ada Secret takes it.")
    task = client.add(2, CONFIG, measured("Ada Secret.mp4"), by(7, editor.save(), updated_at="2100-01-01T00:00:00Z"))
    for batch, sent in session.log.items():
        StoredBatches(workspace.database, key, task.id).put(batch, sent)
    trace.append("refresh", {"proposals": [], "asked": {"e2": ["Ada Secret"]}}, 0, task.id)
    trace.append("withheld", {"proposals": [], "why": "the locked verb"}, 0, task.id, "7")
    trace.append("refresh", {"proposals": [], "asked": {}}, 0, task.id, "8")  # someone who has not submitted
    trace.append("rolled_back", {}, 0)
    return trace, task


def test_table_one(manual):
    tables = study_tables(projects=[1])
    assert tables.events["complete"].tolist()[:4] == [True, False, False, pd.NA]
    results = [result.values.loc["7", "Manual"] for result in main_results(tables)]
    # Time; five actions an event; three matches of four references, one complete. Clip b has no reference.
    assert results == pytest.approx([(60 + 20) / 2, 5, (5 + 6 + 15) / 3, (0.5 + 1 + 0.25) / 3, 200 / 3, 100, 25])


def test_table_two(assisted):
    tables = study_tables(projects=[2])
    operations = tables.operations
    own = Behaviour(operations[operations["region"].isin([f"e{number}" for number in range(1, 6)])])
    # Four regions of six fields, and the span of the deleted one. Twelve were accepted; four changed or removed.
    assert (own.accepted, own.acceptance, own.correction, own.rework) == ((12, 25), (12, 16), (1, 12), (3, 25))
    assert own.authority == {"human_only": (0, 25), "human_confirm": (25, 25), "safe_local": (0, 25)}
    assert (Behaviour(operations).violations, Behaviour(operations).model_rollbacks) == ((1, 3), 1)
    # Two accepts, three changes, one emptied, one deleted, a name, a caption and two requests.
    assert tables.trials[["actions", "refreshes", "events"]].to_numpy().tolist() == [[11, 2, 5]]
    assert operations.groupby("trial")["actions"].sum().tolist() == [11]


def test_the_trace_tells_what_was_accepted_before_an_update(assisted):
    trace, task = assisted
    earlier = {"responses": [{"region": "e3", "field": "event.noun", "answer": "accepted"}]}
    trace.append("responses", earlier, 0, task.id, "7", task.annotations[0]["id"])
    assert Behaviour(study_tables(projects=[2]).operations).correction == (2, 13)


def test_deleting_everything_rejects_everything(assisted):
    trace, task = assisted
    proposals = [["e1", f"event.{name}", 1, 0.5, "human_confirm"] for name in ("start", "end", "verb")]
    trace.append("prediction", {"proposals": proposals}, 0, task.id)
    task.annotations[0] |= {"result": [], "parent_prediction": 1}
    assert Behaviour(study_tables(projects=[2]).operations).acceptance == (0, 1)


def test_automatic_and_held_back_values_are_not_acceptances():
    rows = [("suggestion", "safe_local", answer) for answer in ("later_corrected", "untouched", "untouched")]
    rows += [("held_back", "human_only", "edited"), ("suggestion", "human_confirm", "accepted")]
    own = Behaviour(pd.DataFrame(rows, columns=["kind", "authority", "answer"]))
    assert (own.acceptance, own.correction, own.rework_after_automation) == ((1, 1), (0, 1), (1, 3))
    assert own.authority["human_only"] == (1, 5)


def test_suggestions_without_their_trace_are_refused(assisted, monkeypatch, tmp_path):
    monkeypatch.setenv("HOI_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(StudyError, match="HOI_HOME"):
        study_tables(projects=[2])


@pytest.mark.parametrize(
    ("differences", "p"),
    [
        ([1, 2, 3, 4, 5, 6], 2 / 64),  # one of 64 signings is this extreme, on each side
        ([-1, 2, 3, 4, 5, 6, None], 4 / 64),  # two are; the unpaired participant is left out
        ([0, 0, 0], 1),
        ([1], None),
    ],
)
def test_wilcoxon(differences, p):
    assert Comparison("", pd.DataFrame({"Manual": 0, "Full Assist": differences}, dtype=float)).p == p


def test_agreement(client):
    verbs = [("take", "take", "cut", "cut"), ("take", "take", "cut", "take")]
    one, other = ([e | {"verb": verb} for e, verb in zip(REFERENCE, own, strict=True)] for own in verbs)
    other[0] |= {"onset": 1.4, "end": 1.5}
    client.add(1, MANUAL, measured("a.mp4"), by(7, drawn_annotation(one)), by(8, drawn_annotation(other + ATTEMPT[4:])))
    own = agreement(study_tables(projects=[1]))["Manual"]
    chance = (5 / 8) ** 2 + (3 / 8) ** 2
    assert (own.pairs, own.f1, own.tiou, own.onset_gap) == pytest.approx((1, 8 / 9, 3.75 / 4, 12 / 4))
    assert (own.scotts_pi("verb"), own.scotts_pi("noun")) == (pytest.approx((0.75 - chance) / (1 - chance)), None)


def test_the_three_formats_hold_the_same_and_pseudonyms_hide_every_name(manual, assisted, tmp_path):
    for folder, options in (("open", []), ("hidden", ["--pseudonymise"])):
        assert hoi("study", "export", "--project", 1, "--project", 2, "-o", tmp_path / folder, *options).exit_code == 0
    for name in SCHEMAS:
        assert "Ada Secret" in (tmp_path / f"open/{name}.csv").read_text()
        path = tmp_path / "hidden" / name
        tables = [pd.read_parquet(f"{path}.parquet"), pd.read_csv(f"{path}.csv")]
        tables.append(pd.read_json(f"{path}.jsonl", lines=True, dtype=False))
        assert not any("Secret" in table.to_string() for table in tables)
        for table in tables[1:]:
            dated = {column: pd.to_datetime(table[column]) for column in ("at", "saved_at") if column in table}
            assert table.assign(**dated).map(plain).equals(tables[0].map(plain))
    (participant,) = set(pd.read_csv(tmp_path / "hidden/trials.csv")["participant"])
    assert participant == study_tables(projects=[1], pseudonymise=True).trials["participant"][0] != "7"


def plain(value):
    return "" if pd.isna(value) else str(round(float(value), 6) if isinstance(value, int | float) else value)


def test_the_report_shows_the_measures_and_loads_nothing(manual, assisted, tmp_path):
    (tmp_path / "tlx.csv").write_text(TLX + "7,Full Assist,3,1,4,2,3,2\n")
    options = "--project", 1, "--project", 2, "--tlx", tmp_path / "tlx.csv", "-o", tmp_path / "report.html"
    assert hoi("study", "report", *options).exit_code == 0
    page = html.fromstring(text := (tmp_path / "report.html").read_text())
    rows = {row[0].text: [cell.text_content() for cell in row[1:]] for row in page.iter("tr")}
    assert (rows["Time per clip (s)"][:3], rows["Overall"][:2]) == (["40.00", "60.00", "1"], ["3.50", "2.50"])
    assert rows["Confirmed-field violations: replies rolled back"] == ["1", "3", "33.3"]
    assert rows["project 2, revision 0"][1] == "12"
    assert [address[:10] for *_, address, _ in page.iterlinks()] == ["data:image"] * 4
    assert "Secret" not in text


@pytest.mark.parametrize(
    ("more", "cause"),
    [("9,manual,1,1,1,1,1,1", "'9' has no trial"), ("7,manual,1,1,1,1,1,1", "before"), ("7,assist,1,high", "'high'")],
)
def test_a_bad_rating_is_named_by_line(tmp_path, more, cause):
    (tmp_path / "tlx.csv").write_text(TLX + more)
    with pytest.raises(StudyError, match=f"line 3: .*{cause}"):
        read_workload(tmp_path / "tlx.csv", ["7"])


def test_the_design_is_counterbalanced():
    sessions = counterbalanced(list("abcdefgh"), list(range(7)), practice=1, seed=3)
    for name in "abcdefgh":
        assert sorted(clip for own in sessions if own.participant == name for clip in own.clips) == list(range(7))
    cells = Counter((own.condition, own.position, frozenset(own.clips)) for own in sessions)
    assert sorted(cells.values()) == [2] * 8 + [8]
    assert {own.position for own in sessions if own.condition is Condition.PRACTICE} == {0}


def test_a_studys_configs_never_learn_and_differ_only_in_assistance():
    manual, assisted = (study_config(MANUAL, condition) for condition in (Condition.MANUAL, Condition.ASSIST))
    assert manual.replace(' hoi-authority="off"', "") == assisted != manual
    assert parse_config(assisted.replace(' hoi-learning="off"', "", 1)).ontology == synthetic.ONTOLOGY
    assert 'hoi-learning="off"' in assisted


def test_a_model_that_learned_a_clip_is_refused(client, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        client.add(1, CONFIG, measured(name))
    model = TrainedModel(
        EventModel.untrained(synthetic.ONTOLOGY), load_settings().encoders, {"events": {"b.mp4": ""}}, {}
    )
    (tmp_path / "model").write_bytes(model.to_bytes())
    options = "--participants", 2, "--model", tmp_path / "model", "-o", tmp_path / "study.json"
    assert "trained on the video of task 2" in str(hoi("study", "assign", "--project", 1, *options).exception)


def test_a_plan_gives_trials_their_participant_and_reference(client, tmp_path):
    client.add(1, CONFIG, measured("a.mp4"), by(1, drawn_annotation(REFERENCE)))
    client.add(2, MANUAL, measured("a.mp4"), by(7, drawn_annotation(ATTEMPT)))
    sessions = [{"participant": "P01", "condition": "Manual", "position": 2, "clips": [1], "project": 2}]
    (tmp_path / "study.json").write_text(
        json.dumps({"source_project": 1, "model": "", "seed": 0, "sessions": sessions})
    )
    (trial,) = study_tables(study=tmp_path / "study.json").trials.itertuples()
    assert (trial.participant, trial.annotator, trial.position, trial.complete_events) == ("P01", "7", 2, 1)
    (tmp_path / "a.json").write_text(json.dumps({"events": [{"start": 12, "end": 14, "verb": "Take"}]}))
    (trial,) = study_tables(study=tmp_path / "study.json", reference=tmp_path / "a.json").trials.itertuples()
    assert (trial.reference_events, trial.complete_events) == (1, 1)


def test_every_column_is_documented():
    documented = set(re.findall(r"`(\w+)`", (Path(__file__).parents[1] / "docs/study.md").read_text()))
    assert {column for schema in SCHEMAS.values() for column in schema.names} <= documented
