from dataclasses import dataclass
from pathlib import Path

import pytest
from editor_page import EditorPage, chromium

from local_services import Login, backend, free_port, label_studio

LOGIN = Login("admin@example.com", "only-for-tests", "0123456789abcdef0123456789abcdef01234567")


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@dataclass
class Stack:
    url: str
    backend_url: str
    folder: Path
    variables: dict[str, str]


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
        with backend(folder, free_port(), **variables) as backend_url:
            yield Stack(url, backend_url, folder, variables)


@pytest.fixture
def editor(stack, browser):
    opened = EditorPage(browser, stack.url, LOGIN.email, LOGIN.password)
    yield opened
    opened.page.context.close()


@pytest.fixture(scope="session")
def legacy_token():
    return LOGIN.token
