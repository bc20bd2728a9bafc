"""The commands, and how a named failure reaches the terminal."""

import typer

from hoi_backend.cli import exchange, gallery, learning, predict, projects, serving, study

app = typer.Typer(
    help="Draft who does what to which object, and when, in video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (serving, projects, predict, learning, gallery, exchange, study):
    module.register(app)


def main() -> None:
    try:
        app(prog_name="hoi")
    except Exception as error:
        from hoi_models.errors import HoiError

        if not isinstance(error, HoiError | OSError):
            raise
        raise SystemExit(f"hoi: {getattr(error, 'cause', 'file_error')}: {error}") from error
