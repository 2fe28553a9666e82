"""Report pages and CSV files, in which users' text stays text."""

import base64
import csv
import io
from collections.abc import Mapping, Sequence

import jinja2

from scdjax.files import PathLike, write_atomically

Table = Sequence[Mapping[str, object]]


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _figure(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else "" if value is None else value


def render(path: PathLike, template: str, **values: object) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("scdjax.reports"), autoescape=True, trim_blocks=True)
    environment.filters["figure"] = _figure
    write_atomically(path, environment.get_template(template).render(**values))


def write_page(path: PathLike, title: str, *, plots: Mapping[str, str] | None = None, **sections: object) -> None:
    """A page in one file. `sections` are those of templates/report.html: note, table, samples and settings."""
    render(path, "report.html", title=title, plots=plots or {}, **sections)


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value


def write_csv(path: PathLike, table: Table) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, table[0]))
    writer.writerows(map(_inert, row.values()) for row in table)
    write_atomically(path, text.getvalue())
