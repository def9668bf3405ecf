"""Commands that look after an installation."""

import sys
from typing import Annotated

from typer import Option, Typer, confirm

from pacflow.cli.options import Host, Namespace
from pacflow.errors import RunError

commands = Typer()


@commands.command()
def ui(
    port: Annotated[int, Option(min=1, max=65535)] = 8080,
    bind: Annotated[str, Option(help="Any address but loopback needs PACFLOW_UI_TOKEN.")] = "127.0.0.1",
    data: Annotated[
        list[str] | None, Option(metavar="DIR", help="A folder or s3:// prefix that the page may read (this folder).")
    ] = None,
    allow_host: Annotated[list[str] | None, Option(help="A further name by which browsers reach the page.")] = None,
    host: Host = None,
    namespace: Namespace = None,
) -> None:
    """Serve the web page: submit and follow runs, compare models, label images, keep schedules."""
    from pacflow.cli.display import console
    from pacflow.web.server import serve

    serve(bind, port, data or ["."], allow_host or [], host, namespace, console.print)


@commands.command()
def doctor(
    host: Host = None,
    namespace: Namespace = None,
    gpus: Annotated[int | None, Option(min=0, help="GPUs that must be here.")] = None,
    backbone: Annotated[str | None, Option(help="Whose weights to check (the default preset's).")] = None,
    run: Annotated[bool, Option("--run", help="Send a short pipeline through the cluster, or run it here.")] = False,
) -> None:
    """Check the store, MLflow, Kubeflow, GPUs and their fast paths, shared memory and weights."""
    if run:
        from pacflow.api.trial_run import trial_run

        findings = trial_run(host, namespace)
    else:
        from pacflow.api.doctor import examine

        findings = examine(host, namespace, gpus, backbone)
    failed = []
    for name, passed, text in findings:
        print(f"{'ok' if passed else 'FAILED':7}{name:15}{text}", flush=True)
        if not passed:
            failed.append(name)
    if failed:
        raise RunError(f"These checks failed: {', '.join(failed)}.")


@commands.command()
def gc(
    keep: Annotated[int, Option(min=1, help="Newest versions of each model to keep the work of.")] = 3,
    yes: Annotated[bool, Option("--yes", "-y", help="Remove without asking.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be removed.")] = False,
) -> None:
    """Remove the checkpoints and shards that no kept version needs. Registered models, labels and reports stay."""
    from pacflow.api.cleanup import clean_up, plan_cleanup

    planned = plan_cleanup(keep)
    print(f"Keeping the work of {', '.join(planned.kept) or 'no version: MLflow has none'}.")
    for what, size in planned.sizes().items():
        print(f"{size / 1e6:10,.1f} MB  {what}")
    if not planned.items:
        print("There is nothing to remove.")
    elif not dry_run and (yes or (sys.stdin.isatty() and confirm("Remove these?"))):
        print(f"Freed {clean_up(planned) / 1e6:,.1f} MB.")
    else:
        print("Nothing was removed. 'pacflow gc --yes' removes these.")


@commands.command()
def relink() -> None:
    """Pair the store with the MLflow that is set now, in place of the one that it has worked with."""
    from pacflow.api import servers

    print(servers.relink())
