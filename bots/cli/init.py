"""`sayso init`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from .terminal import fail

SETTINGS = ("sayso.toml", ".env.example", ".gitignore")
SAMPLE = ("agent.py", "test_agent.py")


def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to write.")] = Path(),
) -> None:
    """Start a project: settings, a small graph and its test. Overwrites nothing."""
    own_graph = any((folder / name).exists() for name in ("langgraph.json", "agent.py"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in SETTINGS if own_graph else (*SETTINGS, *SAMPLE):
            _write(folder / name, _template(name, own_graph))
        ignored = (folder / ".gitignore").read_bytes().split()
    except OSError as error:
        fail(f"Cannot write {error.filename} ({error.strerror}). Choose another folder.")

    if missing := [name for name in (".env", ".sayso/") if name.encode() not in ignored]:
        typer.echo(f"\nAdd {' and '.join(missing)} to your .gitignore, to keep tokens and chats out of git.")
    steps = [f"cd {folder}"] if folder != Path() else []
    steps += ["name your graph in sayso.toml"] if own_graph else ["pytest"]
    typer.echo(f"\nNext: {', then '.join([*steps, 'sayso dev'])}.")
    typer.echo("To go live: copy .env.example to .env and fill it in, then sayso doctor, then sayso run.")


def _template(name: str, own_graph: bool) -> str:
    text = files("sayso.bots.cli").joinpath("template", f"{name.lstrip('.')}.txt").read_text(encoding="utf-8")
    return f"# {text}" if own_graph and name == "sayso.toml" else text


def _write(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        typer.echo(f"Kept   {path}")
    else:
        typer.echo(f"Wrote  {path}")
