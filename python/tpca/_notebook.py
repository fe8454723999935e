"""A result as HTML, for Jupyter. All text is escaped, and pictures are images that run nothing."""

from base64 import b64encode
from html import escape
from math import isnan
from typing import Any

from ._record import Table

_MOST_ROWS = 12


def page(report: str, tables: dict[str, Table], figures: dict[str, str]) -> str:
    """The report, the tables and the first picture, with the other pictures folded away."""
    style = "font-family: monospace; line-height: 1.3; white-space: pre; overflow-x: auto"
    parts = [f'<pre style="{style}">{escape(report)}</pre>']
    for name, table in tables.items():
        if any(len(column) for column in table.values()):
            parts.append(_folded(f'tables["{name}"]', _table(table), is_open=True))
    for place, (name, svg) in enumerate(figures.items()):
        parts.append(_folded(f'figures["{name}"]', _image(name, svg), is_open=place == 0))
    # MathJax would take names with dollar signs for formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _folded(title: str, content: str, is_open: bool) -> str:
    summary = f'<summary style="cursor: pointer"><code>{escape(title)}</code></summary>'
    return f"<details{' open' * is_open}>{summary}{content}</details>"


def _image(name: str, svg: str) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img alt="{escape(name)}" style="max-width: 100%; background: white" src="{source}">'


def _table(table: Table) -> str:
    header = "".join(f"<th>{escape(name)}</th>" for name in table)
    rows = zip(*(column[:_MOST_ROWS].tolist() for column in table.values()), strict=True)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    rest = len(next(iter(table.values()))) - _MOST_ROWS
    more = f"<p>{rest:,} more not shown</p>" if rest > 0 else ""
    html = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div style="overflow-x: auto; white-space: nowrap">{html}</div>{more}'


def _cell(value: Any) -> str:
    if value is None or isinstance(value, float) and isnan(value):
        return "<td></td>"
    return f"<td>{escape(f'{value:.5g}' if isinstance(value, float) else str(value))}</td>"
