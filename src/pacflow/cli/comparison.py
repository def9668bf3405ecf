"""The compare command's table."""

from rich.console import Console
from rich.table import Table

from pacflow.api.models import Versions
from pacflow.api.servers import mlflow_address, mlflow_command
from pacflow.api.text import HEADINGS, cells


def print_versions(versions: Versions) -> None:
    table = Table("Version", *HEADINGS, "Gate", box=None, pad_edge=False)
    for row in versions.rows:
        table.add_row(f"{row.version} {row.alias}", *cells(row), row.decision)
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)
    if measured_on := sorted({row.accuracy_on.replace("_", " ") for row in versions.rows if row.accuracy is not None}):
        print(f"\nAccuracy is on each version's {' or '.join(measured_on)} images. Gain is in points over S+T.")
    if command := mlflow_command():
        print(f"\nAfter '{command}':")
    print(f"{mlflow_address()}{versions.mlflow_path}")
