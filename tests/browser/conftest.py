import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from editor_page import EditorPage, chromium

from hoi_backend.labelstudio.client import Client
from hoi_backend.settings import Settings
from hoi_backend.store.cache import Cache
from hoi_models.video import content_hash
from local_services import HOI, Login, backend, free_port, label_studio

LOGIN = Login("admin@example.com", "only-for-tests", "0123456789abcdef0123456789abcdef01234567")


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@dataclass
class Stack:
    client: Client
    backend_url: str
    folder: Path
    variables: dict[str, str]
    legacy_token: str = LOGIN.token

    def hoi(self, *arguments, succeeds=True, **variables):
        command = [*HOI, *map(str, arguments)]
        run = subprocess.run(
            command, env=os.environ | self.variables | variables, capture_output=True, text=True, check=False
        )
        assert (run.returncode == 0) == succeeds, run.stdout + run.stderr
        return run.stdout + run.stderr

    def project(self, *videos, ontology="everyday"):
        project = int(self.hoi("init", "--backend-url", self.backend_url, "--ontology", ontology).split()[0])
        if videos:
            self.hoi("add", *videos, "--project", project)
        return project

    def seed(self, video, evidence):
        """Stands in for perception on a painted clip, so that the right answers are known."""
        Cache(Settings(home=self.variables["HOI_HOME"])).put_evidence(content_hash(video), evidence)
        return video


@pytest.fixture(scope="session")
def stack(tmp_path_factory, browser):
    """Real Label Studio, and the real backend on a personal token, as a fresh install has it."""
    folder = tmp_path_factory.mktemp("stack")
    local_files = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(folder)}
    with label_studio(folder, free_port(), LOGIN, **local_files) as url:
        page = EditorPage(browser, url, LOGIN.email, LOGIN.password).page
        personal = page.request.post(f"{url}/api/token/").json()["token"]
        page.context.close()
        variables = {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_API_KEY": personal, "HOI_HOME": str(folder / "hoi")}
        # Tests say what is analysed. The one about picking up new tasks has a backend of its own.
        variables |= {"HOI_PORT": str(port := free_port()), "HOI_PICK_UP_NEW_TASKS": "false"}
        with backend(folder, port, **variables) as backend_url:
            yield Stack(Client(url, personal), backend_url, folder, variables)


@pytest.fixture
def editor(stack, browser, tmp_path):
    opened = EditorPage(browser, stack.client.url, LOGIN.email, LOGIN.password)
    yield opened
    opened.page.screenshot(path=tmp_path / "last.png")
    opened.page.context.close()
