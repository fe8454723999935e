"""A result as HTML, for Jupyter. All text is escaped, and pictures are images that run nothing."""

from base64 import b64encode
from html import escape
from math import isnan
from typing import Any

from ._record import Table

_MOST_ROWS = 12


def page(report: str, table: Table, figures: dict[str, str]) -> str:
    """The report and the first picture, with the table and the other pictures folded away."""
    parts = [
        _folded(name.replace("_", " "), _image(name, svg), place == 0)
        for place, (name, svg) in enumerate(figures.items())
    ]
    if any(len(column) for column in table.values()):
        parts.insert(0, _folded("table", _table(table), True))
    text = f'<pre style="white-space: pre; overflow-x: auto">{escape(report)}</pre>'
    return f"<div>{text}{''.join(parts)}</div>"


def _folded(title: str, content: str, is_open: bool) -> str:
    summary = f'<summary style="cursor: pointer">{escape(title.capitalize())}</summary>'
    return f"<details{' open' * is_open}>{summary}{content}</details>"


def _image(name: str, svg: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img alt="{escape(name)}" style="max-width: 100%; background: white" src="{source}">'


def _table(table: Table) -> str:
    header = "".join(f"<th>{escape(name)}</th>" for name in table)
    rows = zip(*(column[:_MOST_ROWS].tolist() for column in table.values()), strict=True)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    rest = len(next(iter(table.values()))) - _MOST_ROWS
    more = f"<p>and {rest:,} more rows, which <code>tables</code> has</p>" if rest > 0 else ""
    html = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div style="overflow-x: auto">{html}</div>{more}'


def _cell(value: Any) -> str:
    if value is None or isinstance(value, float) and isnan(value):
        return "<td></td>"
    return f"<td>{escape(f'{value:.4g}' if isinstance(value, float) else str(value))}</td>"
