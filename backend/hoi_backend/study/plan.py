"""Who annotates which clips under which condition, and in which order (IMPACT-HOI section IV-A)."""

import random
import re
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from hoi_models.errors import HoiError, explain

MAX_PARTICIPANTS = 200
MAX_NAME_LENGTH = 28  # Label Studio allows 50 letters in a project's title


class StudyError(HoiError):
    cause = "bad_study"


class Condition(StrEnum):
    MANUAL = "Manual"
    ASSIST = "Full Assist"
    PRACTICE = "Practice"


class Session(BaseModel):
    """`position` is 0 for practice, then 1 and 2. `clips` are tasks of the source project."""

    participant: str
    condition: Condition
    position: int
    clips: list[int]
    project: int = 0


class Plan(BaseModel):
    version: Literal[1] = 1
    source_project: int
    model: str  # the SHA-256 of its file, or "untrained"
    seed: int
    sessions: list[Session]


def read_plan(path: Path) -> Plan:
    try:
        return Plan.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise StudyError(f"{path.name}: {explain(error)}") from error


def participant_names(text: str) -> list[str]:
    """Names with commas between, or a number of participants to give codes to."""
    if re.fullmatch(r"[0-9]{1,4}", text.strip()):
        return [f"P{number:02}" for number in range(1, int(text) + 1)]
    return [name for part in text.split(",") if (name := part.strip())]


def counterbalanced(participants: list[str], clips: list[int], practice: int, seed: int) -> list[Session]:
    """Nobody sees a clip twice. Every two participants balance order and clips; every four, their combination."""
    if not 0 < len(participants) <= MAX_PARTICIPANTS or max(map(len, participants)) > MAX_NAME_LENGTH:
        raise StudyError(f"name from 1 to {MAX_PARTICIPANTS} participants, each in up to {MAX_NAME_LENGTH} letters")
    if twice := [name for name, count in Counter(name.casefold() for name in participants).items() if count > 1]:
        raise StudyError(f"the participant {twice[0]!r} is named twice")
    if len(clips) < practice + 2:
        raise StudyError(f"the project has {len(clips)} videos; the study needs {practice + 2}")
    chance = random.Random(seed)
    clips = chance.sample(sorted(clips), len(clips))
    halves, sessions = (clips[practice::2], clips[practice + 1 :: 2]), []
    for number, participant in enumerate(participants):
        conditions = [Condition.MANUAL, Condition.ASSIST][:: -1 if number % 2 else 1]
        turns = list(enumerate(zip(conditions, halves[:: -1 if number // 2 % 2 else 1], strict=True), 1))
        for position, (condition, own) in [(0, (Condition.PRACTICE, clips[:practice])), *turns][not practice :]:
            shuffled = chance.sample(own, len(own))
            sessions.append(Session(participant=participant, condition=condition, position=position, clips=shuffled))
    return sessions
