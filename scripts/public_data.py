"""Readers for the public data that the evaluations use. None of it is part of this repository."""

import csv
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hoi_models.ontology import Ontology, Verb
from hoi_models.ontology_files import DEFAULT_PREDICATES
from hoi_models.scene import Event, Scene, confirmed

GTEA_FPS = 15


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt") as lines:
        yield from map(json.loads, lines)


def gtea_scenes(data: Path) -> list[Scene]:
    """The videos that have pixels. The labels give no hand and no onset."""
    events: dict[str, list[Event]] = {}
    durations = {}
    with (data / "gtea/actions.csv").open() as table:
        for row in csv.DictReader(table):
            if row["has_video"] == "1":
                listed = events.setdefault(row["video"], [])
                span = int(row["start_frame"]) / GTEA_FPS, (int(row["end_frame"]) + 1) / GTEA_FPS
                values = {"start": span[0], "end": span[1], "verb": row["verb"], "noun": row["noun"]}
                listed.append(Event(id=f"g{len(listed)}").with_fields({k: confirmed(v) for k, v in values.items()}))
                durations[row["video"]] = int(row["num_frames"]) / GTEA_FPS
    return [
        Scene(
            video=str(data / f"gtea/videos/{name}.mp4"),
            duration=durations[name],
            events=tuple(listed),
            labelled=((0.0, durations[name]),),
        )
        for name, listed in events.items()
    ]


def vocabulary_of(scenes: list[Scene]) -> Ontology:
    """The bare words, in alphabetical order and with every pair allowed: what a team knows before it labels."""
    verbs = sorted({event.verb.value or "" for scene in scenes for event in scene.events})
    nouns = sorted({event.noun.value or "" for scene in scenes for event in scene.events})
    return Ontology(tuple(map(Verb, verbs)), tuple(nouns), DEFAULT_PREDICATES)
