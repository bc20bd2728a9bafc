"""An ontology by a preset's name or a file's path."""

from importlib.resources import as_file, files
from pathlib import Path

from hoi_models.errors import OntologyError
from hoi_models.ontology import Ontology
from hoi_models.ontology_files import read_ontology

PRESETS = ("everyday", "kitchen", "assembly")


def load_ontology(name: str) -> Ontology:
    if name.lower() in PRESETS:
        with as_file(files("hoi_label_config") / "presets" / f"{name.lower()}.yaml") as path:
            return read_ontology(path)
    if not Path(name).is_file():
        raise OntologyError(f"{name!r} is neither a file nor a preset ({', '.join(PRESETS)})")
    return read_ontology(Path(name))
