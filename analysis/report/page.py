"""Filling the templates."""

import base64
import hashlib
import io
import json
import re
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import tomli_w
from matplotlib.axes import Axes
from matplotlib.layout_engine import TightLayoutEngine

from exposim.analysis import ab_findings
from exposim.analysis.evidence import SECONDARY
from exposim.analysis.figures.style import MOST_LINES, figure_of
from exposim.analysis.findings import findings
from exposim.analysis.headline import cells
from exposim.analysis.report.gallery import Exhibit, exhibits
from exposim.analysis.statistics import Statistics
from exposim.analysis.vocabulary import heading
from exposim.simulation.config.nested import mapped
from exposim.simulation.experiments.folder.own_files import REPORT, OwnFiles, figures_of
from exposim.simulation.experiments.planning.labels import without_folders

MOST_ROWS = 1000


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("exposim.analysis", "report")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["split_at_intervals"] = re.compile(r"(\(95% interval [^)]*\))").split
    return templates


def _common(results: Statistics) -> dict[str, Any]:
    return {"name": results.manifest["name"], "size": results.size(), "cautions": results.cautions()}


def notebook_html(results: Statistics, headline: pd.DataFrame) -> str:
    """The closing table, for a notebook's cell."""
    return _templates().get_template("notebook.html").render(_common(results), table=headline)


def write_report(results: Statistics) -> Path:
    """Write report.html, and its figures into figures/. Those of an earlier report are removed."""
    own, place = OwnFiles(results.folder), results.subfolder()
    files = page_with_figures(
        "page.html",
        exhibits(results),
        description=results.manifest["description"],
        findings=findings(results),
        replicated=results.runs["setting"].duplicated().any(),
        compared=len(results.settings) > 1 and not results.is_test,
        is_test=results.is_test,
        thinned=len(results.settings) > MOST_LINES // 2 and not results.is_test,
        failures=list(results.failures["error"].map(without_folders).value_counts().head(10).items()),
        **_common(results),
        **_table(results),
        **_provenance(results),
    )
    for stale in set(figures_of(own.place(place / REPORT))) - set(map(Path, files)):
        own.remove(place / stale)
    return {name: own.write(place / name, content) for name, content in files.items()}[REPORT]


def page_with_figures(template: str, shown: list[Exhibit], **values: Any) -> dict[str, bytes]:
    """A report's figures and then its page, by their names within a folder."""
    figures, files = [], dict[str, bytes]()
    for exhibit in shown:
        images = images_of(exhibit.draw())
        figures.append(exhibit._asdict() | {"image": _base64(images["png"])})
        files |= {f"figures/{exhibit.name}.{ending}": image for ending, image in images.items()}
    script_hash = _base64(hashlib.sha256(_templates().get_template("sort.js").render().encode()).digest())
    page = _templates().get_template(template).render(values, figures=figures, script_hash=script_hash)
    return files | {REPORT: page.encode()}


def images_of(ax: Axes) -> dict[str, bytes]:
    """The figure in both formats."""
    figure = figure_of(ax)
    # Laying out once, in one pass, spares each format a trial drawing.
    figure.set_layout_engine(None)
    TightLayoutEngine(pad=0.5).execute(figure)
    images = {}
    for ending, metadata in (("pdf", {"CreationDate": None}), ("png", None)):
        figure.savefig(image := io.BytesIO(), format=ending, dpi=200, facecolor="white", metadata=metadata)
        images[ending] = image.getvalue()
    return images


def _table(results: Statistics) -> dict[str, Any]:
    if results.is_test:
        table = ab_findings.table(results.narrowed(results.settings["setting"][:MOST_ROWS]))
        rows = [
            (row[0], [(re.sub(r"[^-\d.]", "", text) or "nan", text) for text in row[1:]])
            for row in table.to_numpy()
        ]
        return {"headings": list(table), "rows": rows, "left_out": max(len(results.settings) - MOST_ROWS, 0)}
    leading, runs = results.leading, results.runs
    metrics = [leading.utility, leading.gini, "gini_noise_floor", leading.share, "merit_gini", "coverage"]
    if runs["never_candidate_share"].max() > 0:
        metrics += ["never_candidate_share", "gini_among_candidates"]
    metrics += [name for name in SECONDARY if name in results.metrics and not runs[name].eq(1).all()]
    metrics += results.own_metrics
    summary = results.summary(metrics)
    summary = summary[summary["setting"].isin(results.featured(MOST_ROWS))]
    columns = [zip(summary[name], cells(summary, name), strict=True) for name in metrics]
    return {
        "headings": ["Setting", *map(heading, metrics)],
        "rows": list(zip(summary["label"], zip(*columns, strict=True), strict=True)),
        "left_out": len(results.settings) - len(summary),
    }


def _provenance(results: Statistics) -> dict[str, Any]:
    """A report is passed on, so it names files without the user's folders."""
    manifest = results.manifest
    files = [(without_folders(path), content) for path, content in manifest["files"].items()]
    repeat = ""
    if manifest["repeat"] and len(dict(files)) == len(set(files)):  # no two inputs have one name
        with suppress(OSError, ValueError, RecursionError):
            given = tomllib.loads((results.folder / "scenario.toml").read_text(encoding="utf-8"))
            repeat = tomli_w.dumps(mapped(given, _shown))
    notes = mapped(manifest["notes"], _shown, keep_none=False)
    return {
        "scenario": tomli_w.dumps(mapped(manifest["scenario"], _shown, keep_none=False)),
        "repeats": bool(manifest["repeat"]),
        "scenario_file": _base64(repeat.encode()),
        "files": files,
        "notes": json.dumps(notes, indent=2, ensure_ascii=False) if notes else "",
        "versions": ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
    }


def _shown(key: str, value: Any) -> Any:
    if isinstance(value, str) and key not in ("name", "description"):
        return without_folders(value)
    return "default" if value is None else value


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
