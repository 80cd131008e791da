"""What the dashboards share: variables, links, annotations and layout."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import Dataquery

from panels import DATASOURCE, Panel

# A row's title, and its lines of panels. The panels of a line share its width.
Rows = dict[str, Sequence[Sequence[Panel]]]

GRID_WIDTH = 24
# Each variable's title, and the metric that its values come from.
VARIABLES = {
    "job": ("Job", "firstlight_build_info"),
    "route": ("Route", 'firstlight_requests_total{job=~"$job"}'),
    "upstream": ("Upstream", 'firstlight_upstream_info{job=~"$job"}'),
    "model": ("Model", 'firstlight_requests_total{job=~"$job"}'),
    "prompt": ("Prompt size", 'firstlight_ttft_seconds_count{job=~"$job"}'),
}


def board(name: str, description: str, variables: Sequence[str], rows: Rows, since: str = "1h") -> model.Dashboard:
    siblings = dashboard.DashboardLink("firstlight").type(model.DashboardLinkType.DASHBOARDS).tags(["firstlight"])
    builder = (
        dashboard.Dashboard(f"firstlight / {name.capitalize()}")
        .uid(f"firstlight-{name}")
        .description(description)
        .tags(["firstlight"])
        .time(f"now-{since}", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.keep_time(True).include_vars(True))
        .annotation(_reloads())
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for variable in ("job", *variables):
        builder.with_variable(_variable(variable))
    for title, lines in rows.items():
        builder.with_row(dashboard.Row(title))
        for line in lines:
            for panel in line:
                _fit(panel.build(), GRID_WIDTH // len(line), variables)
                builder.with_panel(panel)
    built = builder.build()
    for number, placed in enumerate(built.panels or [], 1):
        placed.id_val = number
    # The SDK's default would hide both in a menu.
    for link in built.links or []:
        link.placement = None  # type: ignore[assignment]
    for annotation in built.annotations.list_val or []:
        annotation.placement = None  # type: ignore[assignment]
    return built


def _fit(panel: model.Panel, width: int, variables: Sequence[str]) -> None:
    """Also says which filters a panel ignores, so that nobody takes it for a filtered one."""
    assert panel.grid_pos is not None
    panel.grid_pos.w = width
    panel.datasource = DATASOURCE
    queries = " ".join(target.expr for target in panel.targets or [] if isinstance(target, Dataquery))
    ignored = [VARIABLES[variable][0].lower() for variable in variables if f"${variable}" not in queries]
    if ignored:
        panel.description = f"{panel.description}\n\nNot filtered by {' or '.join(ignored)}."


def _variable(label: str) -> dashboard.QueryVariable:
    title, metric = VARIABLES[label]
    query = f"label_values({metric}, {label})"
    return (
        dashboard.QueryVariable(label)
        .label(title)
        .datasource(DATASOURCE)
        .query(query)
        .definition(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NUMERICAL_ASC if label == "prompt" else model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(model.VariableOption(selected=True, text=["All"], value=["$__all"]))
    )


def _reloads() -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery()
        .name("Reloads")
        .datasource(DATASOURCE)
        .enable(True)
        .icon_color("purple")
        .expr('sum by (result) (changes(firstlight_config_reloads_total{job=~"$job"}[1m])) > 0')
        .step("1m")
        .title_format("Configuration reload: {{result}}")
    )
