"""Fill a template, and embed all that the page needs: its data, scripts and libraries."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from pybayseq.model.summary import percent
from pybayseq.report.chart import Chart
from pybayseq.report.pack import compress, pack

_PAGE = Path(__file__).parent / "page"


def render(template: str, data: dict[str, Any], **context: Any) -> str:
    """`data` goes to the page's scripts, with each chart that the template places."""
    charts: list[Chart] = []

    def place(chart: Chart) -> int:
        charts.append(chart)
        return len(charts) - 1

    def packed() -> dict[str, str]:
        return {
            **pack({**data, "charts": charts}),
            "plotly": compress(_bundled("plotly", "package_data/plotly.min.js")),
            "datatables": compress(_bundled("itables", "html/dt_bundle.js")),
        }

    templates = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, thousands="{:,.0f}".format)
    templates.globals.update(
        place=place,
        packed=packed,
        source=lambda name: Markup((_PAGE / name).read_text("utf-8")),
        table_style=Markup(_bundled("itables", "html/dt_bundle.css").decode()),
    )
    return templates.get_template(template).render(context)


def _bundled(package: str, name: str) -> bytes:
    """A file of an installed package, found without the cost of importing it."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"The report needs the package {package}. Install it.")
    return (Path(spec.origin).parent / name).read_bytes()
