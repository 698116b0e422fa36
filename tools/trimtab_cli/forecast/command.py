"""`trimtab forecast`."""

from datetime import tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from trimtab.api.duration import read_duration
from trimtab.errors import InputError
from trimtab.forecasting import evaluation
from trimtab.forecasting.forecaster import MAX_LEADS, Forecaster
from trimtab.forecasting.series import NoDataError, Series
from trimtab_cli.forecast.report import Outlook, print_outlook, report_of
from trimtab_cli.output import Output, print_json, progress
from trimtab_cli.plots import check_plot
from trimtab_cli.trace_source import DEFAULT, TraceSource, as_series, read_load


def forecast(
    csv: Path | None = None,
    /,
    *,
    horizon: str = "1h",
    quantile: float = 0.95,
    time_zone: str | None = None,
    evaluate: bool = False,
    plot: Path | None = None,
    source: TraceSource = DEFAULT,
    output: Output = "table",
) -> None:
    """Forecast a load, with a bound that it should stay under.

    Args:
        csv: A file of times and values. Or give --query.
        horizon: How far ahead to look.
        quantile: The share of the time that the load should stay under the bound.
        time_zone: The zone whose clock changes the load follows, such as Europe/Paris.
        evaluate: Also replay the last fifth of the history, and compare the error with naive forecasts'.
        plot: Draw the history and the forecast in this PNG, SVG or PDF file.
    """
    span, zone = read_duration("--horizon", horizon), _read_zone(time_zone)
    if not 0.5 <= quantile <= 0.999:
        raise InputError("--quantile", f"{quantile:g} is not between 0.5 and 0.999", "write a share such as 0.95")
    check_plot(plot)
    trace, place = read_load(csv, source), str(csv or "--query")
    series = as_series(place, trace, read_duration("--step", source.step) if source.step else None)
    if series.steps_in(span) > MAX_LEADS:
        cause = f"{horizon} is more than {MAX_LEADS:,} steps of {series.step:g}s"
        raise InputError("--horizon", cause, "shorten it or give a longer --step")

    forecaster = Forecaster(series, span, zone)
    replayed = _evaluate(place, series, span, quantile, zone) if evaluate else None
    outlook = Outlook(
        series, trace.start is not None, zone, quantile, forecaster, forecaster.forecast(quantile), replayed
    )
    if plot:
        from trimtab_cli.forecast.picture import draw

        draw(outlook, csv.name if csv else source.query or "", plot)
    if output == "json":
        print_json(report_of(outlook))
    else:
        print_outlook(outlook)


def _evaluate(place: str, series: Series, span: float, quantile: float, zone: tzinfo | None) -> evaluation.Evaluation:
    progress("Replaying the last fifth of the history")
    try:
        return evaluation.evaluate(series, span, quantile, zone)
    except NoDataError as error:
        raise InputError(place, f"it is too short to evaluate: {error}", "give more or shorten --horizon") from error


def _read_zone(name: str | None) -> tzinfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InputError("--time-zone", f"{name!r} is not a zone", "write one such as Europe/Paris") from error
