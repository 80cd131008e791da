"""The few kinds of panel that the dashboards use, each with one look."""

from collections.abc import Sequence
from dataclasses import dataclass

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, statetimeline, table
from grafana_foundation_sdk.builders import timeseries as timeseries_builders
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat, QueryEditorMode

Panel = Builder[model.Panel]
# Where a colour begins, lowest first. The first begins at minus infinity.
Steps = Sequence[tuple[float | None, str]]

DATASOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
SECONDS, SHARE, DOLLARS, COUNT = "s", "percentunit", "currencyUSD", "short"
REQUESTS, PER_SECOND, SPEED, TIMES = "reqps", "cps", "suffix: tok/s", "suffix:×"

PLAIN: Steps = [(None, "text")]
FAILING: Steps = [(None, "green"), (0.01, "orange"), (0.05, "red")]
ANY_IS_BAD: Steps = [(None, "green"), (1, "red")]
# Under half a second suits a voice; past one second a reader is waiting.
FIRST_TOKEN: Steps = [(None, "green"), (0.5, "yellow"), (1, "orange")]

# A series keeps its colour in every panel.
COLOURS = {
    **{"p50": "blue", "p95": "orange", "p99": "red", "p5": "orange"},
    **{"ok": "green", "none": "green", "client_abort": "blue", "rejected": "purple"},
    **{"http_error": "red", "stream_error": "dark-red", "timeout": "orange", "truncated": "yellow"},
}


@dataclass(frozen=True)
class Column:
    title: str
    query: str
    unit: str
    steps: Steps = ()


def figure(title: str, description: str, unit: str, query: str, steps: Steps = PLAIN) -> Panel:
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .with_target(_query(query, 0).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(style.BigValueGraphMode.NONE)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(_thresholds(steps))
        .no_value("–")
        .height(4)
    )


def lines(
    title: str, description: str, unit: str, queries: dict[str, str], *, stacked: bool = False, mark: float = 0
) -> timeseries_builders.Panel:
    """`queries` are by legend. `mark` draws a dashed line at a value that matters."""
    panel = (
        timeseries_builders.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .min(0)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(_legend())
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
        .height(8)
    )
    for number, (legend, query) in enumerate(queries.items()):
        panel.with_target(_query(query, number).range().legend_format(legend))
    for name, colour in COLOURS.items():
        if name in queries or ("{{outcome}}" in queries and not name.startswith("p")):
            panel.override_by_name(name, [model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    if any("last week" in legend for legend in queries):
        dashed = model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [6, 6]})
        panel.override_by_regexp("/last week$/", [dashed])
    if unit == SHARE:
        panel.axis_soft_max(0.05)
    if stacked:
        panel.stacking(common.StackingConfig().mode(style.StackingMode.NORMAL)).fill_opacity(45)
    if mark:
        panel.thresholds(_thresholds([(None, "transparent"), (mark, "text")])).axis_soft_max(mark * 1.2)
        panel.thresholds_style(common.GraphThresholdsStyleConfig().mode(style.GraphThresholdsStyleMode.DASHED))
    return panel


def distribution(title: str, description: str, unit: str, buckets: str) -> Panel:
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Oranges").steps(64)
    return (
        heatmap.Panel()
        .title(title)
        .description(description)
        .unit(REQUESTS)
        .with_target(_query(buckets, 0).range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}"))
        .max_data_points(90)
        .calculate(False)
        .color(colours)
        .y_axis(heatmap.YAxisConfig().unit(unit).axis_placement(style.AxisPlacement.LEFT))
        .cell_values(heatmap.CellValues().unit(REQUESTS))
        .filter_values(heatmap.FilterValueRange().le(1e-9))
        .tooltip(heatmap.HeatmapTooltip().mode(style.TooltipDisplayMode.SINGLE).y_histogram(True))
        .hide_legend()
        .height(8)
    )


def states(title: str, description: str, legend: str, query: str, names: Sequence[tuple[str, str]]) -> Panel:
    """`names` gives the text and the colour of the values 0, 1 and so on."""
    results = {str(value): model.ValueMappingResult(text, colour) for value, (text, colour) in enumerate(names)}
    return (
        statetimeline.Panel()
        .title(title)
        .description(description)
        .unit("none")
        .with_target(_query(query, 0).range().legend_format(legend))
        .mappings([model.ValueMap(results)])
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("text"))
        .merge_values(True)
        .show_value(style.VisibilityMode.NEVER)
        .legend(_legend())
        .height(8)
    )


def ranking(title: str, description: str, keys: Sequence[str], columns: Sequence[Column], sort_by: str) -> Panel:
    """One row for each combination of the labels in `keys`, which every column's query must have."""
    panel = _table(title, description, COUNT).sort_by([common.TableSortByFieldState().display_name(sort_by)])
    names = {key: key.capitalize() for key in keys}
    for number, column in enumerate(columns):
        panel.with_target(_cells(column.query, number))
        names[f"Value #{_ref(number)}"] = column.title
        properties = [model.DynamicConfigValue("unit", column.unit)]
        if column.steps:
            properties.append(model.DynamicConfigValue("thresholds", _thresholds(column.steps).build()))
            properties.append(model.DynamicConfigValue("custom.cellOptions", {"type": "color-text"}))
        panel.override_by_name(column.title, properties)
    return panel.transformations([model.DataTransformerConfig("merge", options={}), _arrange(names)])


def matrix(title: str, description: str, query: str, *, rows: str, columns: str, names: dict[str, str]) -> Panel:
    """Seconds, by two labels. `names` gives the titles of the values of `columns`, in order."""
    options = {"rowField": rows, "columnField": columns, "valueField": "Value", "emptyValue": "null"}
    pivot = model.DataTransformerConfig("groupingToMatrix", options=options)
    return (
        _table(title, description, SECONDS)
        .with_target(_cells(query, 0))
        .transformations([pivot, _arrange({f"{rows}\\{columns}": rows.capitalize(), **names})])
    )


def _table(title: str, description: str, unit: str) -> table.Panel:
    return (
        table.Panel()
        .title(title)
        .description(description)
        .unit(unit)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(_thresholds(PLAIN))
        .min_width(95)
        .no_value("–")
        .height(10)
    )


def _arrange(names: dict[str, str]) -> model.DataTransformerConfig:
    order = {field: position for position, field in enumerate(names)}
    options = {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": names}
    return model.DataTransformerConfig("organize", options=options)


def _cells(query: str, number: int) -> prometheus.Dataquery:
    # An idle pair's percentile is NaN, which fails every comparison.
    return _query(f"({query}) < +Inf", number).instant().format(PromQueryFormat.TABLE)


def _query(query: str, number: int) -> prometheus.Dataquery:
    return (
        prometheus.Dataquery().ref_id(_ref(number)).datasource(DATASOURCE).editor_mode(QueryEditorMode.CODE).expr(query)
    )


def _ref(number: int) -> str:
    return chr(ord("A") + number)


def _legend() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True)
    return legend.display_mode(style.LegendDisplayMode.LIST).placement(style.LegendPlacement.BOTTOM)


def _thresholds(steps: Steps) -> dashboard.ThresholdsConfig:
    thresholds = [model.Threshold(value, colour) for value, colour in steps]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)
