"""The Docker files name only commands and settings that exist. No engine is needed."""

import json
import re

import pytest
import yaml
from typer.main import get_command

from hoi_backend.cli.app import app
from hoi_backend.settings import Settings
from local_services import ROOT

FILES = sorted(path for path in (ROOT / "docker").iterdir() if not path.name.startswith("."))


def commands_in(path):
    if path.name == "Dockerfile":
        return [json.loads(words) for words in re.findall(r"CMD (\[.*\])", path.read_text())]
    services = yaml.load(path.read_text(), yaml.BaseLoader)["services"].values()
    checks = [service["healthcheck"]["test"][1:] for service in services if "healthcheck" in service]
    return [service["command"] for service in services if "command" in service] + checks


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_setting_exists(path):
    known = {f"HOI_{name.upper()}" for name in Settings.model_fields} | {"HOI_BACKEND_URL"}
    assert set(re.findall(r"\bHOI_[A-Z_]+", path.read_text())) <= known


def test_every_command_parses():
    commands = [
        words[1:] for path in FILES if path.suffix != ".env" for words in commands_in(path) if words[0] == "hoi"
    ]
    assert {name for name, *_ in commands} == {"serve", "worker", "health"}
    for name, *arguments in commands:
        get_command(app).commands[name].make_context(name, arguments)
