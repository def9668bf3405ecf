from pacflow.components.declaration import component


@component
def configure(
    job: str,
    retrain: bool = False,
    name: str = "",
    source: str = "",
    labeled: str = "",
    unlabeled: str = "",
    validation: str = "",
    test: str = "",
    preset: str = "",
    method: str = "",
    backbone: str = "",
    overrides: str = "",
) -> str:
    """Check the request, list the inputs and decide the open settings. Returns the run, unless it is needless."""
    from pacflow.steps.configure import configure

    data = {"source": source, "labeled": labeled, "unlabeled": unlabeled, "validation": validation, "test": test}
    form = {"name": name, "preset": preset, "method": method, "model.backbone": backbone}
    return configure(job, retrain, form | {f"data.{key}": value for key, value in data.items()}, overrides)
