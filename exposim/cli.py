"""The `exposim` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from exposim.simulation.errors import InputError, RunError

app = typer.Typer(
    help="Simulate who gets seen in a two-stage recommender.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help="A TOML file or a bundled name.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
ThreadCount = Annotated[int | None, typer.Option(min=1, max=1024, help="Threads for each run.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")]
Separator = Annotated[str | None, typer.Option(help="Between cells. Default: found in the file.")]
WithReport = Annotated[bool, typer.Option(help="Write report.html and the figures.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def run(
    scenario: ScenarioName,
    out: Annotated[Path | None, typer.Option(help="The results folder. Default: outputs/<name>.")] = None,
    assignments: Assignments = None,
    threads: ThreadCount = None,
    workers: Annotated[int | None, typer.Option(min=1, max=1024, help="Processes for a sweep.")] = None,
    scheduler: Scheduler = None,
    checkpoint_every: Annotated[float, typer.Option(min=0, help="Seconds between checkpoints.")] = 60.0,
    report: WithReport = True,
    watch: Annotated[bool, typer.Option("--watch", help="Show the main curves as they grow.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print nothing but errors.")] = False,
) -> None:
    """Run a scenario, or finish what is missing of it."""
    from exposim import load_scenario, running, terminal
    from exposim.progress import showing_progress

    config = load_scenario(scenario, _parse(assignments))
    with showing_progress(config.name, quiet=quiet, watch=watch) as progress:
        results = running.run(
            config,
            out,
            workers=workers,
            threads=threads,
            scheduler=scheduler,
            checkpoint_every=checkpoint_every,
            report=report,
            progress=progress,
            allow_failures=True,
        )
    if not quiet:
        terminal.show_results(results, report)
    running.raise_for_failures(results)


@app.command()
def check(
    scenario: ScenarioName,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Check a scenario, and tell its size and likely memory."""
    from exposim import load_scenario, terminal
    from exposim.checking import describe

    with terminal.compile_notice():
        config = load_scenario(scenario, _parse(assignments))
        facts = describe(config)
    if config.calibrate:
        from exposim.calibration.space import Space

        Space(config.with_overrides({"sweep": None}), config.calibrate.ranges)
    terminal.show_facts(facts, as_json)


@app.command()
def calibrate(
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the fitted scenario is written.")],
    assignments: Assignments = None,
    folder: Annotated[
        Path | None, typer.Option(help="Keeps the runs. Default: outputs/<name>-calibration.")
    ] = None,
    threads: ThreadCount = None,
    workers: Annotated[int | None, typer.Option(min=1, max=1024, help="Processes for the runs.")] = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Search the ranges in [calibrate] until its targets are met."""
    from dataclasses import replace

    from exposim import load_scenario
    from exposim.calibration import fitting, showing, space
    from exposim.progress import showing_progress

    changes = _parse(assignments)
    config = space.with_keys_fixed(load_scenario(scenario, changes), changes)
    with showing_progress(config.name, quiet=quiet, watch=False) as show:
        fit = fitting.calibrate(
            config,
            out,
            folder=folder,
            workers=workers,
            threads=threads,
            scheduler=scheduler,
            # Most trials reuse the baseline's runs, which is not worth a line each.
            progress=(lambda now: show(replace(now, runs_reused=0))) if show else None,
            on_trial=None if quiet else showing.show_trial,
        )
    showing.show_calibration(fit, out, as_json)


@app.command()
def rerank(
    lists: Annotated[Path, typer.Argument(help="A table of consumer, producer and score.")],
    out: Annotated[Path, typer.Option(help="The .csv, .tsv or .parquet file to write.")],
    policy: Annotated[str | None, typer.Option(metavar="KIND", help="The policy, such as pl_icf.")] = None,
    assignments: Assignments = None,
    slate: Annotated[int | None, typer.Option(help="Keep the top N of each list. Default: all.")] = None,
    seed: Annotated[int | None, typer.Option(help="Repeats a ranking. Default: a fresh one.")] = None,
    attention: Annotated[
        str | None, typer.Option(help="What counts as seen: a kind or a TOML table.")
    ] = None,
    per_producer: Annotated[int | None, typer.Option(help="The most items of a producer in a slate.")] = None,
    propensities: Annotated[bool | None, typer.Option(help="Add each slot's chance.")] = None,
    state: Annotated[Path | None, typer.Option(help="Go on from this file, and keep it up to date.")] = None,
    round_size: Annotated[int | None, typer.Option(help="With --state: the requests in a round.")] = None,
    observe: Annotated[Path | None, typer.Option(help="With --state: real impressions, taken first.")] = None,
    weights: Annotated[Path | None, typer.Option(help="With --state: write W_v and prices here.")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column", metavar="ROLE=COLUMN", help="An entry of `columns`, such as score=3. Repeatable."
        ),
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of the lists, such as latin-1.")] = "utf-8",
    separator: Separator = None,
    threads: ThreadCount = None,
) -> None:
    """Apply a policy to your own candidate lists. The keys of --set are the policy's."""
    from exposim import Reranker, ranking_files, reranking, terminal
    from exposim.simulation.config.overrides import overridden
    from exposim.simulation.policies.base import Policy

    given: dict[str, Any] = {"slate": slate, "seed": seed, "per_producer": per_producer, "threads": threads}
    given |= {"propensities": propensities, "round_size": round_size}
    given |= _parse([f"attention={attention}"] if attention else [])
    given = {key: value for key, value in given.items() if value is not None}
    if policy is not None:
        changes = {key.removeprefix("policy."): value for key, value in _parse(assignments).items()}
        given["policy"] = overridden(Policy, {"kind": policy}, changes, Path.cwd())
    elif assignments or not (state and state.exists()):
        raise InputError("Give --policy, such as --policy pl_icf. Only a --state that exists has its own.")
    if state is None and (round_size is not None or observe or weights):
        raise InputError("--round-size, --observe and --weights work on a state. Give --state FILE too.")
    ranking_files.check_outputs({"--out": out, "--weights": weights}, state)
    spelling: dict[str, Any] = {"encoding": encoding, "separator": separator}
    with terminal.compile_notice():
        if state is None:
            ranked = reranking.rerank(lists, **given, columns=_parse(columns), **spelling)
            ranking_files.write_table(ranked, out)
        else:
            with Reranker.opened(state, **given) as reranker:  # a failure leaves the state as it was
                if observe:
                    reranker.observe(observe, **spelling)
                ranked = reranker.rank(lists, columns=_parse(columns), **spelling)
                ranking_files.write_table(ranked, out)
                if weights:
                    ranking_files.write_table(reranker.weights(), weights)
    terminal.show_reranking(ranked, policy or reranker.options.policy.kind, out)


@app.command()
def audit(
    log: Annotated[Path, typer.Argument(help="A table with a row per impression, or a results folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The report's folder. Default: outputs/<name>-audit.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column", metavar="ROLE=NAME", help="An entry of `columns`, such as time=when. Repeatable."
        ),
    ] = None,
    producers: Annotated[Path | None, typer.Option(help="A table of all producers, and any groups.")] = None,
    period: Annotated[str | None, typer.Option(help="hour, day, week, month, year or a number.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="In dates such as 01/02/2024.")
    ] = None,
    run: Annotated[str | None, typer.Option(help="A results folder's run. Default: the first.")] = None,
    encoding: Annotated[str, typer.Option(help="Of the tables, such as latin-1.")] = "utf-8",
    separator: Separator = None,
    report: WithReport = True,
    as_json: AsJson = False,
) -> None:
    """Tell how unequal exposure is in a log of impressions."""
    from exposim import auditing, log_terminal

    measured = auditing.audit(
        log,
        producers=producers,
        columns=_parse(columns),
        period=period,
        day_first=day_first,
        run=run,
        encoding=encoding,
        separator=separator,
    )
    folder = out or Path("outputs", f"{measured.name.lstrip('.').partition('.')[0]}-audit")
    log_terminal.show_audit(measured, auditing.write_report(measured, folder) if report else None, as_json)


@app.command()
def backtest(
    scenario: ScenarioName,
    train: Annotated[float, typer.Option(help="The earlier share of the log's rows.")] = 0.7,
    out: Annotated[Path | None, typer.Option(help="The folder. Default: outputs/<name>-backtest.")] = None,
    assignments: Assignments = None,
    replicates: Annotated[int, typer.Option(min=1, max=10_000, help="Runs of the later part.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Fit a status quo to the earlier part of a log, and test it on the later part."""
    from exposim import backtesting, load_scenario, log_terminal
    from exposim.simulation.experiments.folder.locking import folder_name

    config = load_scenario(scenario, _parse(assignments))
    folder = out or Path("outputs", f"{folder_name(config.name)}-backtest")
    with log_terminal.counting_trials() as tick:
        result = backtesting.backtest(config, folder, train=train, replicates=replicates, progress=tick)
    log_terminal.show_backtest(result, as_json)


@app.command()
def explore(
    scenario: ScenarioName = "quickstart",
    assignments: Assignments = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
) -> None:
    """Watch two policies side by side in your browser, and change them as they run."""
    from importlib.util import find_spec

    if not find_spec("bokeh"):
        raise InputError('The explorer needs Bokeh. In your clone of exposim, run: pip install ".[explore]"')
    from exposim import load_scenario, terminal
    from exposim.explorer.opening import Opening
    from exposim.explorer.server import serve

    with terminal.compile_notice():
        opening = Opening(load_scenario(scenario, _parse(assignments)))

    def announce(address: str, once: str) -> None:
        typer.echo(f"The explorer is at {address}\nPress Ctrl+C to stop it.")
        if browser:
            typer.launch(once)

    serve(opening, port, announce)


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")]) -> None:
    """Write report.html and the figures for a results folder."""
    from exposim import load_results

    typer.echo(load_results(folder).write_report())


@app.command("list")
def list_all() -> None:
    """List the bundled scenarios, and the components' keys."""
    from exposim import terminal

    terminal.show_catalogue()


@app.command()
def new(
    file: Annotated[Path, typer.Argument(help="The scenario file to write.")],
    source: Annotated[
        str, typer.Option("--from", metavar="SCENARIO", help="What to start from.")
    ] = "starter",
) -> None:
    """Write a scenario file to edit."""
    from exposim.templates import copy_scenario

    copy_scenario(source, file)
    typer.echo(f"Wrote {file}. Run it with: exposim run {file}")


def _parse(assignments: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE pairs. A value is read as TOML, and otherwise is text."""
    from exposim.simulation.config.nested import require_within_limits
    from exposim.simulation.loading import parse_toml

    values: dict[str, Any] = {}
    for assignment in assignments or []:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals and text):
            raise InputError(
                f"'{assignment}' is not KEY=VALUE. Write it as in policy.beta=5, with no spaces."
            )
        try:
            values[key] = parse_toml(f"value = {text}", key[:60])["value"]
        except tomllib.TOMLDecodeError:
            if text[0] in "[{":
                raise InputError(
                    f"{key}: {text} is not valid TOML. Put text in quotes, and the whole in single quotes."
                ) from None
            values[key] = text
    require_within_limits(values)
    return values


def main() -> None:
    """Exit with 0 on success, 2 on bad input and 1 when a run fails."""
    atexit.register(gc.freeze)  # spares a last collection of all that the libraries made
    try:
        app(prog_name="exposim")
    except (InputError, RunError, OSError, MemoryError) as error:
        typer.echo(f"Error: {str(error) or 'there is not enough memory. Use a smaller world.'}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
