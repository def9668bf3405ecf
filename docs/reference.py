"""A hook for MkDocs, which adds the pages that are made from the README and from the code."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from typer.main import get_command

import pacflow
from pacflow.api.requests import default_settings
from pacflow.cli.main import app


def on_files(files: Files, config: Any) -> Files:
    pages = {
        "index": [(Path(__file__).parents[1] / "README.md").read_text().replace("](docs/", "](")],
        "commands": ["# Commands", *_commands(get_command(app), "pacflow")],
        "settings": ["# Settings", *_settings()],
        "python": ["# Python API", "[Your own model](own-model.md#from-python) has an example.", *_python()],
    }
    for name, parts in pages.items():
        files.append(File.generated(config, f"{name}.md", content="\n\n".join(parts)))
    return files


def _table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ("---",) * len(headings), *rows))


def _commands(group: Any, path: str) -> Iterator[str]:
    for name, command in group.commands.items():
        yield from (f"## {path} {name}", inspect.cleandoc(command.help or ""))
        named = ((each.opts[0] if each.opts[0].startswith("-") else each.name.upper(), each) for each in command.params)
        if rows := [(f"`{title}`", each.help or "") for title, each in named]:
            yield _table(("Argument", "Meaning"), rows)
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path} {name}")


def _settings() -> Iterator[str]:
    yield (
        "Give them with `--set KEY=VALUE`, in [a config file](training.md#settings), or as `settings` in Python. The "
        "defaults are those of `auto` on the machine that built this page. A star marks those that follow the images."
    )
    sections: dict[str, list[tuple[str, ...]]] = {}
    for key, value, meaning in default_settings("auto"):
        sections.setdefault(key.rpartition(".")[0] or "general", []).append((f"`{key}`", value, meaning))
    for section, rows in sections.items():
        yield from (f"## {section}", _table(("Setting", "Default", "Meaning"), rows))


def _python() -> Iterator[str]:
    for name in sorted(pacflow.__all__, key=str.istitle):
        thing = getattr(pacflow, name)
        yield from (f"## pacflow.{name}", *_described(name, thing))
        if dataclasses.is_dataclass(thing):
            yield f"Its fields are {', '.join(f'`{field.name}`' for field in dataclasses.fields(thing))}."
        for method, function in vars(thing).items() if inspect.isclass(thing) else ():
            if inspect.isfunction(function) and not method.startswith("_"):
                yield from (f"### {name}.{method}", *_described(method, function))


def _described(name: str, thing: Any) -> Iterator[str]:
    if inspect.isfunction(thing):
        signature = re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])|self, ", "", str(inspect.signature(thing)))
        yield f"```python\n{name}{signature}\n```"
    yield inspect.getdoc(thing) or ""
