"""ELAN's EAF 3.0: a tier for each lane, in milliseconds, with dependent tiers for the fields."""

import re
from datetime import UTC, datetime
from itertools import count
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hoi_backend.formats.encoder import Encoder
from hoi_backend.formats.lanes import Lane, Wording, lanes_of
from hoi_backend.formats.provenance import provenance_of
from hoi_backend.formats.work import Work
from hoi_models.ontology import NO_OBJECT
from hoi_models.scene import Event, Timed

SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
DETAILS = ("verb", "noun", "subject", "predicate", "object")
ASSOCIATION = "Symbolic_Association"


class ElanEncoder(Encoder):
    KINDS = ("event", "relation", "caption")
    SUFFIX = ".eaf"

    def encode(self, work: Work) -> str:
        scene, document = work.scene, _Document(work.scene.video or work.name)
        wording = Wording(scene)
        for lane in lanes_of(scene, self.placed([*scene.events, *scene.relations, *scene.captions])):
            document.add(lane, wording)
        return document.finished()


class _Document:
    def __init__(self, video: str) -> None:
        made = datetime.now(UTC).isoformat(timespec="seconds")
        self._root = Element("ANNOTATION_DOCUMENT", SCHEMA, AUTHOR="", DATE=made, FORMAT="3.0", VERSION="3.0")
        header = SubElement(self._root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
        beside = f"./{quote(Path(video).name, errors='replace')}"
        address = Path(video).absolute().as_uri() if Path(video).parent.parts else beside
        kind = guess_type(beside)[0] or "video/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=address, RELATIVE_MEDIA_URL=beside, MIME_TYPE=kind)
        self._order = SubElement(self._root, "TIME_ORDER")
        self._ids = (f"a{number}" for number in count(1))
        self._tiers: dict[str, Element] = {}

    def add(self, lane: Lane, wording: Wording) -> None:
        """An onset's annotation lasts from the contact to the end of its event."""
        end = 0
        for item, span, text in lane.bars:
            start = max(round(span[0] * 1000), end)  # rounding must not make neighbours overlap
            end = max(round(span[1] * 1000), start + 1)
            parent = self._annotate(lane.name, text, **self._slots(start, end))
            if isinstance(item, Event) and item.onset.value is not None:
                onset = min(max(round(item.onset.value * 1000), start), end - 1)
                self._annotate(f"{lane.name}: onset", text, **self._slots(onset, end))
            for name, detail in _details(item, wording).items():
                self._annotate(f"{lane.name}: {name}", detail, lane.name, ANNOTATION_REF=parent)

    def finished(self) -> str:
        self._order[:] = sorted(self._order, key=lambda slot: int(slot.attrib["TIME_VALUE"]))
        for name, extra in (("span", {}), ("field", {"CONSTRAINTS": ASSOCIATION})):
            alignable = "false" if extra else "true"
            attributes = {"LINGUISTIC_TYPE_ID": name, "TIME_ALIGNABLE": alignable, "GRAPHIC_REFERENCES": "false"}
            SubElement(self._root, "LINGUISTIC_TYPE", attributes | extra)
        SubElement(self._root, "CONSTRAINT", STEREOTYPE=ASSOCIATION, DESCRIPTION="One for each parent annotation")
        indent(self._root)
        return '<?xml version="1.0" encoding="UTF-8"?>\n' + NOT_XML.sub(" ", tostring(self._root, "unicode"))

    def _slots(self, *milliseconds: int) -> dict[str, str]:
        references = {}
        for side, value in enumerate(milliseconds, 1):
            references[f"TIME_SLOT_REF{side}"] = slot = f"ts{len(self._order) + 1}"
            SubElement(self._order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(value))
        return references

    def _annotate(self, tier: str, text: str, parent: str | None = None, **references: str) -> str:
        if tier not in self._tiers:
            kind = {"LINGUISTIC_TYPE_REF": "field", "PARENT_REF": parent} if parent else {"LINGUISTIC_TYPE_REF": "span"}
            self._tiers[tier] = SubElement(self._root, "TIER", kind, TIER_ID=tier)
        tag, own_id = "REF_ANNOTATION" if parent else "ALIGNABLE_ANNOTATION", next(self._ids)
        annotation = SubElement(SubElement(self._tiers[tier], "ANNOTATION"), tag, references, ANNOTATION_ID=own_id)
        SubElement(annotation, "ANNOTATION_VALUE").text = text
        return own_id


def _details(item: Timed, wording: Wording) -> dict[str, str]:
    provenance = provenance_of(item)
    values = {name: getattr(item, name).value or NO_OBJECT for name in DETAILS if name in provenance}
    values |= {name: wording.name(values[name]) for name in ("subject", "object") if name in values}
    return values | {"provenance": " ".join(f"{name}={word}" for name, word in provenance.items())}
