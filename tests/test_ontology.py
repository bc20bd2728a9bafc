import csv
import json

import pytest

from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.template import labelling_config
from hoi_backend.ontologies import PRESETS, load_ontology
from hoi_models.errors import OntologyError
from hoi_models.ontology import Phase

LONG = "verb,noun,allowed\ntake,cup,1\ntake,knife,1\npour,cup,1\npour,knife,0\nwave,,1\n"
SAME_TABLE = {
    "semicolons": LONG.replace(",", ";"),
    "tabs and CRLF": LONG.replace(",", "\t").replace("\n", "\r\n"),
    "byte order mark": "\ufeff" + LONG,
    "title and empty rows": "Kitchen study,,\n,,\n" + LONG.replace("\npour", "\n\npour"),
    "capitals and words": LONG.replace("verb,noun,allowed", "Verb, Noun, ALLOWED").replace(",1", ",TRUE"),
    "matrix": "verb,cup,knife,__NO_NOUN__\ntake,1,1,0\npour,1,,0\nwave,0,0,1\n",
}


def load(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return load_ontology(str(tmp_path / name))


@pytest.mark.parametrize("text", [LONG, *SAME_TABLE.values()], ids=["plain", *SAME_TABLE])
def test_a_table_means_the_same_however_it_was_saved(tmp_path, text):
    ontology = load(tmp_path, "pairs.csv", text)
    assert ([verb.name for verb in ontology.verbs], ontology.nouns) == (["take", "pour", "wave"], ("cup", "knife"))
    assert ontology.valid.tolist() == [[True, True, False], [True, False, False], [False, False, True]]


def test_yaml_keeps_every_label_as_text(tmp_path):
    ontology = load(tmp_path, "o.yaml", "verbs: [off, {nick: {phase: acquire}}]\nnouns: [no, 007]\npredicates: [on]")
    assert [(verb.name, verb.phase) for verb in ontology.verbs] == [("off", Phase.MANIPULATE), ("nick", Phase.ACQUIRE)]
    assert (ontology.nouns, ontology.predicates[0].name) == (("no", "007"), "on")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("o.csv", "", "no header row"),
        ("o.csv", LONG + "take,cup,0\n", "line 7 contradicts"),
        ("o.csv", LONG + "take,jar,perhaps\n", "line 7: 'perhaps'"),
        ("o.yaml", "verbs: [take]\nnuons: [cup]", "nuons"),
        ("o.yaml", "version: 2\nverbs: [take]", "version"),
        ("o.yaml", "verbs: [" * 5000, "o.yaml"),
        ("o.yaml", json.dumps({"verbs": list(range(2001))}), "2000"),
    ],
    ids=range(7),
)
def test_a_bad_file_names_its_fault(tmp_path, name, text, cause):
    with pytest.raises(OntologyError, match=cause):
        load(tmp_path, name, text)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_config_carries_the_whole_ontology(preset):
    assert parse_config(labelling_config(load_ontology(preset))).ontology == load_ontology(preset)


def test_labels_stay_text_in_the_config(tmp_path):
    content = {"verbs": {'<b>"cut"</b>': {"nouns": ["$video", "a & b"]}, "{{ 7 * 7 }}": {}}, "nouns": ["茶", "a, b"]}
    ontology = load(tmp_path, "o.json", json.dumps(content))
    xml = labelling_config(ontology)
    assert parse_config(xml).ontology == ontology
    assert xml.count('value="$video"') == 1


def test_the_epic_kitchens_vocabulary_survives(data, tmp_path):
    words = {}
    for kind in ("verb", "noun"):
        with (data / f"epic100/EPIC_100_{kind}_classes.csv").open() as table:
            words[f"{kind}s"] = [row["key"] for row in csv.DictReader(table)]
    ontology = parse_config(labelling_config(load(tmp_path, "epic.json", json.dumps(words)))).ontology
    assert ontology.valid.shape == (97, 301)
