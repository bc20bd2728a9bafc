"""`hoi export`, `hoi import` and `hoi render`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoi_backend.cli.common import ApiKeyOption, UrlOption, report_failure
from hoi_backend.cli.progress import progress_bar, shown_progress
from hoi_backend.formats.choices import ExportFormat, FrameCounting
from hoi_models.progress import OnProgress

if TYPE_CHECKING:
    from hoi_backend.formats.label_files import LabelReader
    from hoi_backend.formats.work import Remarks, Work
    from hoi_backend.labelstudio.config import EditorConfig
    from hoi_backend.labelstudio.media import MediaFetcher

MAX_FAILURES_LISTED = 20

FolderOutput = Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.", file_okay=False)]
Videos = Annotated[
    Path | None, typer.Option(help="A folder with the source videos, to measure them.", exists=True, file_okay=False)
]
Fps = Annotated[float | None, typer.Option(help="The frame rate of videos whose own is unknown.", min=0.01, max=1000)]
Classes = Annotated[
    Path | None, typer.Option(help="A folder with EPIC-KITCHENS' verb and noun classes.", exists=True, file_okay=False)
]


def export(
    output: FolderOutput,
    project: Annotated[int | None, typer.Option(help="Export this Label Studio project.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="Or this JSON export of Label Studio.", exists=True, dir_okay=False)
    ] = None,
    scenes: Annotated[Path | None, typer.Option(help="Or this scene file, or folder of them.", exists=True)] = None,
    export_format: Annotated[ExportFormat, typer.Option("--format", case_sensitive=False)] = ExportFormat.SCENE,
    reviewed_only: Annotated[bool, typer.Option("--reviewed-only", help="Only typed and accepted fields.")] = False,
    config: Annotated[
        Path | None, typer.Option(help="With --file: the labelling config, if it is not ours.", exists=True)
    ] = None,
    videos: Videos = None,
    fps: Fps = None,
    size: Annotated[str | None, typer.Option(help="The size of videos whose own is unknown, as 1920x1080.")] = None,
    classes: Classes = None,
    extracted_at: Annotated[
        float | None, typer.Option(help="epic-kitchens: count frames as the official files do, at this rate.", min=1)
    ] = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Write every submitted annotation in another format, with each field's provenance."""
    from hoi_backend.formats.epic import EpicEncoder
    from hoi_backend.formats.export import ENCODERS, write_works
    from hoi_backend.formats.footage import Measurer, VideoFolder
    from hoi_backend.formats.gathering import Gatherer
    from hoi_backend.formats.label_files import LabelReader
    from hoi_backend.formats.output import new_folder
    from hoi_backend.formats.submissions import file_tasks, project_tasks
    from hoi_backend.formats.word_classes import classes_of, read_classes
    from hoi_backend.formats.work import FormatError, Remarks
    from hoi_backend.labelstudio.config import parse_config
    from hoi_models.ontology import Ontology

    if [project, file, scenes].count(None) != 2:
        raise typer.BadParameter("give one of --project, --file and --scenes")
    if config and not file:
        raise typer.BadParameter("--config goes with --file")
    if (classes or extracted_at) and export_format is not ExportFormat.EPIC:
        raise typer.BadParameter("--classes and --extracted-at go with --format epic-kitchens")
    remarks, folder, pixels, words = Remarks(), VideoFolder(videos), _pixels(size), Ontology()
    with new_folder(output) as draft, shown_progress("Exporting") as on_progress:
        if scenes:
            works = _file_works(LabelReader(remarks, videos=folder, fps=fps, size=pixels), [scenes], on_progress)
        else:
            if file:
                fetcher, editor, tasks = None, _config_in(config), file_tasks(file, on_progress)
            else:
                fetcher = _fetcher(url, api_key)
                assert fetcher.client and project is not None
                editor = parse_config(fetcher.client.project(project)[1])
                tasks = project_tasks(fetcher.client, project, on_progress)
            is_assumed = bool(file and not config)
            works = Gatherer(editor, Measurer(folder, fetcher, fps, pixels), remarks, is_assumed).works(tasks)
            words = words if is_assumed else editor.ontology
        known = read_classes(classes) if classes else classes_of(words)
        is_epic = export_format is ExportFormat.EPIC
        encoder = EpicEncoder(remarks, known, extracted_at) if is_epic else ENCODERS[export_format](remarks)
        if not (written := write_works(works, encoder, draft, reviewed_only)):
            tell(remarks)
            raise FormatError("no annotation could be exported", "nothing_to_export")
    finish(remarks, f"{written} annotations written to {output}, {len(remarks.failures)} failed")


def import_labels(
    files: Annotated[list[Path], typer.Argument(help="Label files, or folders of them.", exists=True)],
    project: Annotated[int | None, typer.Option(help="Add them to this project's tasks, as annotations.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Or write scene files to this new folder.", file_okay=False)
    ] = None,
    videos: Videos = None,
    fps: Fps = None,
    frames: Annotated[FrameCounting | None, typer.Option(help="How a table in frames counts them.")] = None,
    classes: Classes = None,
    ground_truth: Annotated[bool, typer.Option("--ground-truth", help="Mark them as ground truth.")] = False,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Skip videos that the project lacks.")] = False,
    beside_existing: Annotated[
        bool, typer.Option("--beside-existing", help="Also add to tasks that have annotations.")
    ] = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Read scene files, IMPACT-HOI or VidVRD JSON, EPIC-KITCHENS CSV or a table of spans: all of them, or none."""
    from dataclasses import replace

    from hoi_backend.formats.footage import Measurer, VideoFolder
    from hoi_backend.formats.label_files import LabelReader
    from hoi_backend.formats.span_table import TableOptions
    from hoi_backend.formats.submissions import project_tasks
    from hoi_backend.formats.word_classes import read_classes
    from hoi_backend.formats.work import Remarks
    from hoi_backend.labelstudio.config import parse_config

    if (project is None) == (output is None):
        raise typer.BadParameter("give either --project or -o")
    if output and (ground_truth or skip_missing or beside_existing):
        raise typer.BadParameter("--ground-truth, --skip-missing and --beside-existing go with --project")
    remarks, options = Remarks(), TableOptions(frames, read_classes(classes) if classes else None)
    reader = LabelReader(remarks, options, VideoFolder(videos), fps)
    if output:
        finish(remarks, f"{_write_scenes(reader, files, output)} scene files and their ontology written to {output}")
    from hoi_backend.formats.project_import import Placer, submit

    fetcher = _fetcher(url, api_key)
    assert fetcher.client and project is not None
    client, config = fetcher.client, parse_config(fetcher.client.project(project)[1])
    with shown_progress("Reading") as on_progress:
        placer = Placer(config, project_tasks(client, project), Measurer(reader.videos, fetcher, fps), remarks)
        works = _file_works(replace(reader, clock_in_project=placer.clock_of), files, on_progress)
        placements = placer.placements(works, skip_missing, beside_existing)
    with progress_bar() as progress:
        added = submit(client, config, progress.track(placements, description="Importing"), ground_truth)
    finish(remarks, f"{added} annotations added to project {project}")


def render(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="NAME.mp4, with NAME.png beside it; or only NAME.png.")
    ],
    video: Annotated[Path | None, typer.Argument(help="By default, the scene's or the task's.", exists=True)] = None,
    scene: Annotated[Path | None, typer.Option(help="Draw this scene file.", exists=True, dir_okay=False)] = None,
    project: Annotated[int | None, typer.Option(help="Or, in this project, ...")] = None,
    task: Annotated[int | None, typer.Option(help="... this task's leading annotation.")] = None,
    font: Annotated[Path | None, typer.Option(help="A font file, for other scripts.", exists=True)] = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Draw boxes, each hand's events, relations and captions on a video, and as a timeline picture."""
    from hoi_backend.render.job import file_job, task_job

    if (scene is None) == (task is None) or (project is None) != (task is None) or (task is not None and video):
        raise typer.BadParameter("give either --scene, or --project and --task without a video")
    if output.suffix.lower() not in (".mp4", ".png"):
        raise typer.BadParameter("the output's name must end in .mp4 or .png")
    opened = file_job(scene, video) if scene else task_job(_fetcher(url, api_key), project or 0, task or 0)
    with shown_progress("Rendering") as on_progress, opened as job:
        written = job.write(output, font, on_progress)
    typer.echo(f"Written: {' and '.join(map(str, written))}")


def tell(remarks: "Remarks") -> None:
    for note, count in sorted(remarks.notes.items()):
        typer.echo(f"{note}: {count}", err=True)
    for failure in remarks.failures[:MAX_FAILURES_LISTED]:
        report_failure(*failure)
    if more := len(remarks.failures[MAX_FAILURES_LISTED:]):
        typer.echo(f"and {more} more failures", err=True)


def finish(remarks: "Remarks", summary: str) -> None:
    tell(remarks)
    typer.echo(summary)
    raise typer.Exit(bool(remarks.failures))


def _pixels(size: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"([1-9]\d{0,4})\s*[xX]\s*([1-9]\d{0,4})", size or "")
    if size and not found:
        raise typer.BadParameter("--size is the width and height in pixels, as 1920x1080")
    return (int(found[1]), int(found[2])) if found else None


def _fetcher(url: str | None, api_key: str | None) -> "MediaFetcher":
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.media import MediaFetcher
    from hoi_backend.settings import load_settings

    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    return MediaFetcher(settings, Client.configured(settings))


def _config_in(path: Path | None) -> "EditorConfig":
    from hoi_backend.labelstudio.config import parse_config
    from hoi_backend.labelstudio.template import labelling_config
    from hoi_backend.ontologies import load_ontology
    from hoi_models.ontology_files import MAX_FILE_BYTES
    from hoi_models.table_files import read_text

    return parse_config(read_text(path, MAX_FILE_BYTES) if path else labelling_config(load_ontology("everyday")))


def _file_works(reader: "LabelReader", paths: list[Path], on_progress: OnProgress) -> Iterator["Work"]:
    from hoi_backend.formats.label_files import label_files

    return reader.distinct_works(label_files(paths), on_progress)


def _write_scenes(reader: "LabelReader", files: list[Path], output: Path) -> int:
    from hoi_backend.formats.export import write_works
    from hoi_backend.formats.output import new_folder, text_file
    from hoi_backend.formats.scenes import SceneEncoder
    from hoi_backend.formats.vocabulary import Vocabulary

    vocabulary = Vocabulary()
    with new_folder(output) as draft, shown_progress("Importing") as on_progress:
        works = vocabulary.noting(_file_works(reader, files, on_progress))
        written = write_works(works, SceneEncoder(reader.remarks), draft)
        with text_file(draft / "ontology.yaml") as file:
            file.write(vocabulary.to_yaml())
    return written


def register(app: typer.Typer) -> None:
    app.command()(export)
    app.command("import")(import_labels)
    app.command()(render)
