"""`hoi study assign`, `hoi study export` and `hoi study report`."""

from pathlib import Path
from typing import Annotated

import typer

from hoi_backend.cli.common import ApiKeyOption, ModelOption, ProjectOption, UrlOption, model_path, read_model
from hoi_backend.cli.exchange import FolderOutput, Videos, finish
from hoi_backend.cli.progress import progress_bar, shown_progress
from hoi_backend.formats.choices import TableFormat

Study = Annotated[Path | None, typer.Option(help="The file from `hoi study assign`.", exists=True, dir_okay=False)]
Projects = Annotated[list[int] | None, typer.Option(help="Or any project; may be repeated.", show_default=False)]
Reference = Annotated[Path | None, typer.Option(help="Score against these label files.", exists=True)]
ReferenceProject = Annotated[int | None, typer.Option(help="Score against this project's annotations.")]


def assign(
    project: ProjectOption,
    participants: Annotated[str, typer.Option(help="Their names or codes, with commas between; or how many.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file for the plan.")] = Path("study.json"),
    model: ModelOption = None,
    practice: Annotated[int, typer.Option(help="Hold out this many clips for practice.", min=0)] = 0,
    seed: Annotated[int, typer.Option(help="Decides how the clips are divided and ordered.")] = 0,
    backend_url: Annotated[str | None, typer.Option(help="Where Label Studio reaches `hoi serve`.")] = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Give each participant a Manual and a Full Assist project with a project's clips, counterbalanced."""
    from hoi_backend.formats.output import new_file
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.settings import load_settings
    from hoi_backend.study.assign import Assigner
    from hoi_backend.study.plan import Plan, counterbalanced, participant_names
    from hoi_backend.workspace import Workspace
    from hoi_models.video import content_hash

    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    client, backend_url = Client.configured(settings), backend_url or f"http://127.0.0.1:{settings.port}"
    assigner = Assigner(client, Workspace(settings), project, read_model(model), backend_url)
    sessions = counterbalanced(participant_names(participants), list(assigner.clips), practice, seed)
    scored = {clip for session in sessions if session.position for clip in session.clips}
    assigner.check_model(scored)
    with new_file(output) as draft, progress_bar() as progress:
        assigner.create(progress.track(sessions, description="Making projects"))
        frozen = content_hash(model_path(model)) if model else "untrained"
        plan = Plan(source_project=project, model=frozen, seed=seed, sessions=sessions)
        draft.write_text(plan.model_dump_json(indent=1), encoding="utf-8")
    assigner.preannotate(sessions)
    for session in sessions:
        address = f"{client.url}/projects/{session.project}/data"
        typer.echo(f"{session.participant}\t{session.position}\t{session.condition}\t{address}")
    if unreferenced := len(scored & assigner.unreferenced):
        typer.echo(f"{unreferenced} clips have no reference annotation in project {project} yet.", err=True)
    typer.echo(f"The plan is in {output}. Begin once `hoi status` shows nothing queued.", err=True)


def export(
    output: FolderOutput,
    study: Study = None,
    project: Projects = None,
    formats: Annotated[
        list[TableFormat] | None, typer.Option("--format", help="May be repeated. By default, all three.")
    ] = None,
    pseudonymise: Annotated[
        bool, typer.Option("--pseudonymise", "--pseudonymize", help="Replace names and ids, and drop typed text.")
    ] = False,
    reference: Reference = None,
    reference_project: ReferenceProject = None,
    videos: Videos = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Write tidy tables of trials, events and operations."""
    from hoi_backend.formats.output import new_folder
    from hoi_backend.formats.work import Remarks
    from hoi_backend.study.source import StudySource
    from hoi_backend.study.tables import write_tables

    source = StudySource(study, project or (), reference, reference_project, videos, url, api_key, pseudonymise)
    with new_folder(output) as draft, shown_progress("Exporting") as on_progress:
        counts = write_tables(source.rows(remarks := Remarks(), on_progress), draft, formats or list(TableFormat))
    finish(remarks, ", ".join(f"{count} {name}" for name, count in counts.items()) + f" written to {output}")


def report(
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML file.")] = Path("report.html"),
    study: Study = None,
    project: Projects = None,
    tlx: Annotated[Path | None, typer.Option(help="A CSV of NASA-TLX ratings.", exists=True, dir_okay=False)] = None,
    reference: Reference = None,
    reference_project: ReferenceProject = None,
    videos: Videos = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Write one page with effort, quality, acceptance, safety, workload and agreement."""
    from hoi_backend.formats.output import new_file
    from hoi_backend.formats.work import Remarks
    from hoi_backend.study.report import report_page
    from hoi_backend.study.source import StudySource
    from hoi_backend.study.tables import as_tables
    from hoi_backend.study.workload import read_workload

    source = StudySource(study, project or (), reference, reference_project, videos, url, api_key)
    with new_file(output) as draft, shown_progress("Reading") as on_progress:
        tables = as_tables(source.rows(remarks := Remarks(), on_progress))
        workload = read_workload(tlx, set(tables.trials["participant"].dropna())) if tlx else None
        draft.write_text(report_page(tables, workload, remarks), encoding="utf-8")
    finish(remarks, f"The report on {len(tables.trials)} trials is in {output}")


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Set up a user study, export its logs, and report on it.", no_args_is_help=True)
    for command in (assign, export, report):
        group.command()(command)
    app.add_typer(group, name="study")
