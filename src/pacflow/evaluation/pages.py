"""The templates of self-contained HTML pages."""

from operator import getitem

from jinja2 import Environment, PackageLoader, StrictUndefined, Template


def template(name: str) -> Template:
    loader = PackageLoader("pacflow.evaluation", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["percent"] = lambda value: "—" if value is None else f"{value:.1%}"
    environment.filters["figure"] = lambda value: "—" if value is None else f"{value:,.{3 if abs(value) < 10 else 1}f}"
    environment.filters |= {"count": "{:,}".format, "item": getitem}
    return environment.get_template(f"{name}.html.jinja")
