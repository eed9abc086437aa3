"""Write results as Markdown tables, and into the marked places of a page."""

import json
import re
import shutil
import statistics
from pathlib import Path
from typing import Any
from urllib.parse import quote

PERCENTAGES = ("bleu", "rouge", "cider")
PLACE = re.compile(r"(<!-- result: ([\w.]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def render(result: dict[str, Any]) -> str:
    """A cell is the mean ± the standard deviation over seeds; with a `level` or `versus`, the mean and its interval."""
    columns, lines = result["columns"], []
    for block in result["blocks"]:
        counts = [f"{studies} ({patients})" for studies, patients in block["counts"]]
        lines.append(
            [f"**{_text(block['title'])}**: images (patients)", *counts[: 1 if len(set(counts)) == 1 else None]]
        )
        for row in block["rows"]:
            title = _text(row["title"]) if row["kind"] == "model" else f"*{_text(row['title'])}*"
            lines.append([title, *(_cell(*pair) for pair in zip(row["cells"], columns, strict=True))])
    lines = [["", *(_text(column["title"]) for column in columns)], ["---"] * (len(columns) + 1), *lines]
    return "".join(f"| {' | '.join(line + [''] * (len(columns) + 1 - len(line)))} |\n" for line in lines)


def _cell(cell: dict[str, Any] | str | None, column: dict[str, Any]) -> str:
    if not isinstance(cell, dict):
        return _text(cell or "–")
    digits = 0 if column["figure"].endswith("distinct") else 1 if any(p in column["figure"] for p in PERCENTAGES) else 3
    plain = f".{digits}f"
    form = f"+z{plain}" if "versus" in column else plain
    mean = format(cell["mean"], form)
    if "level" in column or "versus" in column:
        return mean + (f" ({cell['interval'][0]:{form}} to {cell['interval'][1]:{form}})" if cell["interval"] else "")
    return f"{mean} ± {statistics.stdev(cell['seeds']):{plain}}" if len(cell["seeds"]) > 1 else mean


def _text(text: str) -> str:
    return re.sub(r"([\\|*_`<>\[\]])", r"\\\1", " ".join(text.split()))


def fill_page(page: Path, results: Path) -> None:
    """
    Between `<!-- result: NAME -->` and `<!-- end -->`, put that table and its plot. Plots are copied beside the page.

    A place whose result is not in `results` stays as it is.
    """

    def filled(place: re.Match[str]) -> str:
        table, plot, parts = results / f"{place[2]}.json", results / f"{place[2]}.png", []
        if table.exists():
            parts.append(render(json.loads(table.read_text("utf-8"))))
        if plot.exists():
            shutil.copyfile(plot, page.with_name(name := f"{page.stem}-{plot.name}"))
            parts.append(f"![{place[2]}]({quote(name)})\n")
        return "\n".join([place[1], *parts, place[3]]) if parts else place[0]

    page.write_text(PLACE.sub(filled, page.read_text("utf-8")), "utf-8")
