"""The tables of compare and evaluate."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

from pacflow.api.models import Versions
from pacflow.api.servers import mlflow_address, mlflow_command
from pacflow.api.text import HEADINGS, cells

if TYPE_CHECKING:
    from pacflow.api.evaluation import Evaluation


def print_versions(versions: Versions) -> None:
    table = Table("Version", *HEADINGS, "Gate", box=None, pad_edge=False)
    for row in versions.rows:
        table.add_row(f"{row.version} {row.alias}", *cells(row), row.decision)
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)
    if measured_on := sorted({row.accuracy_on.replace("_", " ") for row in versions.rows if row.accuracy is not None}):
        whose = "" if measured_on[0].startswith("the same") else "each version's own "
        print(f"\nAccuracy is on {whose}{' or '.join(measured_on)} images. Gain is in points over S+T, in its own run.")
    if command := mlflow_command():
        print(f"\nAfter '{command}':")
    print(f"{mlflow_address()}{versions.mlflow_path}")


def print_evaluation(found: Evaluation) -> None:
    print(*found.sentences(), sep="\n\n")
    breakdowns = {"Class": [model.classes for model in found.models]}
    breakdowns |= {column: [model.columns[column] for model in found.models] for column in found.models[0].columns}
    for title, shares in breakdowns.items():
        table = Table(title, "Images", *(model.model for model in found.models), box=None, pad_edge=False)
        for value, share in shares[0].items():
            table.add_row(value, f"{share.images:,}", *(f"{own[value].accuracy:.1%}" for own in shares))
        Console(markup=False, emoji=False, highlight=False, width=200).print("", table)
