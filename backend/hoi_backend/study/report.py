"""The study's report: one HTML page that loads nothing and names nobody."""

from importlib.resources import files

import jinja2
import pandas as pd

from hoi_backend.formats.work import Remarks
from hoi_backend.labelstudio.responses import Answer
from hoi_backend.study.agreement import agreement
from hoi_backend.study.measures import CONDITIONS, Behaviour, comparisons, main_results
from hoi_backend.study.plan import StudyError
from hoi_backend.study.plots import answers_plot, paired_plot
from hoi_backend.study.tables import Tables

MAX_PLOTTED_VERSIONS = 40


def report_page(tables: Tables, workload: pd.DataFrame | None, remarks: Remarks) -> str:
    trials, behaviour = tables.trials, Behaviour(tables.operations)
    if trials.empty:
        raise StudyError("nobody has submitted an annotation yet", "nothing_submitted")
    results, ratings = main_results(tables), [] if workload is None else comparisons(workload)
    by_field = {str(field): own for (field,), own in behaviour.by("field").items()}
    # A planned study has one model in all of its projects. Otherwise each project numbers its own revisions.
    columns = ["revision"] if trials["position"].notna().all() else ["project", "revision"]
    by_version = {
        ", ".join(f"{column} {value}" for column, value in zip(columns, values, strict=True)): own
        for values, own in behaviour.by(*columns).items()
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["figure"] = lambda value, digits=2: "\N{EN DASH}" if pd.isna(value) else f"{value:.{digits}f}"
    template = environment.from_string((files("hoi_label_config") / "report.html.jinja").read_text(encoding="utf-8"))
    return template.render(
        Answer=Answer,
        conditions={condition: trials[trials["condition"] == condition] for condition in CONDITIONS},
        remarks=remarks,
        results=results,
        results_plot=paired_plot(results),
        behaviour=behaviour,
        by_field=by_field,
        field_plot=answers_plot(by_field),
        by_version=by_version,
        version_plot=answers_plot(dict(list(by_version.items())[-MAX_PLOTTED_VERSIONS:])),
        ratings=ratings,
        ratings_plot=paired_plot(ratings, same_scale=True),
        agreement=agreement(tables),
    )
