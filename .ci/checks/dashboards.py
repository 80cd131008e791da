"""Runs the dashboards' queries as Grafana would, and wants sensible data: dashboards.py PROMETHEUS PROXY PROXY_PID."""

import json
import math
import os
import re
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

PROMETHEUS, PROXY, PROXY_PID = sys.argv[1:]
STARTED = time.time()
PATIENCE = 70
Json = Any
# Gives what it finds wrong.
Check = Callable[[], Iterator[str]]
Series = list[tuple[dict[str, str], list[float]]]

# What the demo's figures can be, by unit.
RANGES = {
    "s": (0, 60),
    "percentunit": (0, 1.01),
    "suffix: tok/s": (5, 5000),
    "suffix:×": (0.01, 10),
    "reqps": (0, 500),
    "cps": (0, 5e6),
    "short": (0, 1e5),
    "currencyUSD": (1e-6, 1e4),
    "bytes": (1e6, 1e9),
    "none": (0, 2),
}
# The demo has none of these events, so their panels show the zero that stands in for them.
NEVER_IN_THE_DEMO = {"firstlight_cluster_up", "firstlight_probes_total", "firstlight_skipped_measurements_total"}
# Anywhere else, a zero would mean that a matcher selects nothing.
MAY_BE_ZERO = {
    *("Ejected", "Rate-limited", "Failed reloads", "Cut off from Redis", "Health", "Probes"),
    *("Successful but spoiled", "What the tokens are", "Dropped, skipped and refused"),
}


def main() -> None:
    boards = [json.loads(path.read_text()) for path in sorted(Path("grafana/dashboards").glob("*.json"))]
    assert len(boards) == 3
    for board in boards:
        check_form(board)
    checks: list[Check] = [check_rules]
    for board in boards:
        checks += [partial(check_board, board), *(partial(check_panel, board, panel) for panel in panels(board))]
    # Some figures exist only once the demo's brownout has begun.
    while checks:
        provoke_rare_events()
        time.sleep(4)
        out_of_time = time.time() - STARTED > PATIENCE
        faults = {check: found for check in checks if (found := list(check()))}
        if faults and out_of_time:
            sys.exit("\n".join(fault for found in faults.values() for fault in found))
        checks = list(faults)
    check_replicas_add_up(boards)
    queries = sum(len(panel["targets"]) for board in boards for panel in panels(board))
    print(f"{queries} queries of {sum(len(panels(board)) for board in boards)} panels give sensible data")


def check_form(board: Json) -> None:
    assert "__inputs" not in board and board["templating"]["list"][0]["type"] == "datasource"
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    for panel in panels(board):
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert all(part["datasource"]["uid"] == "${datasource}" for part in [panel, *panel["targets"]]), panel["title"]
    places = [panel["gridPos"] for panel in board["panels"]]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert len(set(cells)) == len(cells) == 24 * (max(y for _, y in cells) + 1), "panels overlap or leave holes"


def check_board(board: Json) -> Iterator[str]:
    for name, values in choices(board).items():
        if not values:
            yield f"{board['uid']}: the variable {name} has no values"
    named = set(re.findall(r"\b(?:firstlight|process)_\w+", json.dumps([panel["targets"] for panel in panels(board)])))
    for metric in named - set(get("label/__name__/values", {})) - NEVER_IN_THE_DEMO:
        yield f"{board['uid']}: there is no metric {metric}"
    if not query(expand(board["annotations"]["list"][0]["expr"], everything(board)), instant=False):
        yield f"{board['uid']}: no reload is marked"


def check_panel(board: Json, panel: Json) -> Iterator[str]:
    """With "All" chosen, and with each value ticked."""
    ticked = {name: "|".join(map(re.escape, values)).replace("\\", "\\\\") for name, values in choices(board).items()}
    for target in panel["targets"]:
        for variables in (everything(board), ticked):
            series = query(expand(target["expr"], variables), target["instant"])
            for fault in judge(panel, target, series):
                yield f"{board['uid']}: {panel['title']} {target['refId']}: {fault}"


def everything(board: Json) -> dict[str, str]:
    return {variable["name"]: variable["allValue"] for variable in board["templating"]["list"][1:]}


def choices(board: Json) -> dict[str, list[str]]:
    found = {}
    for variable in board["templating"]["list"][1:]:
        [(series, label)] = re.findall(r"^label_values\((.+), (\w+)\)$", variable["query"])
        found[variable["name"]] = get(f"label/{label}/values", {"match[]": expand(series, everything(board))})
    return found


def judge(panel: Json, target: Json, series: Series) -> Iterator[str]:
    values = [value for _, values in series for value in values if not math.isnan(value)]
    if not values:
        yield "no data"
        return
    title, unit = column(panel, target)
    low, high = (-1, 100) if title.endswith("change") else (0, 4) if title == "CPU" else RANGES[unit]
    if not low <= min(values) <= max(values) <= high:
        yield f"{min(values)} to {max(values)} is not sensible in {unit}"
    if max(values) == 0 and title not in MAY_BE_ZERO and not title.endswith("change"):
        yield "only zero"
    if any(labels.get("instance") == "stranger" for labels, _ in series):
        yield "shows a process that is not firstlight"
    names = [legend(target.get("legendFormat", str(labels)), labels) for labels, _ in series]
    if not all(name.strip() for name in names) or len(set(names)) < len(names):
        yield f"the legend does not tell series apart: {names}"


def column(panel: Json, target: Json) -> tuple[str, str]:
    """The title and unit that a query's values are shown with."""
    for step in panel.get("transformations", []):
        title = step["options"].get("renameByName", {}).get(f"Value #{target['refId']}")
        for override in panel["fieldConfig"]["overrides"]:
            if override["matcher"]["options"] == title:
                return title, next(setting["value"] for setting in override["properties"] if setting["id"] == "unit")
    return panel["title"], panel["fieldConfig"]["defaults"]["unit"]


def check_rules() -> Iterator[str]:
    for group in get("rules", {})["groups"]:
        for rule in group["rules"]:
            if rule["health"] != "ok":
                yield f"the rule {rule['name']} is {rule['health']}: {rule.get('lastError')}"
            elif rule["type"] == "recording" and not query(rule["name"], instant=True):
                yield f"the rule {rule['name']} records nothing"


def check_replicas_add_up(boards: list[Json]) -> None:
    """Both replicas are one process, so together they have twice the requests and the same percentiles."""
    by_title = {panel["title"]: panel for board in boards for panel in panels(board) if panel["type"] == "stat"}
    for title, factor in [("Replicas", 2), ("Requests", 2), ("Cost", 2), ("TTFT p50", 1), ("Speed p50", 1)]:
        both = expand(by_title[title]["targets"][0]["expr"], everything(boards[-1]))
        [(_, [together])] = query(both, instant=True)
        [(_, [alone])] = query(both.replace("{", '{instance="one", '), instant=True)
        assert math.isclose(together, alone * factor, rel_tol=0.2), (title, together, alone)


def provoke_rare_events() -> None:
    """A reload, a connection that is not HTTP, and a client that leaves before its first token."""
    os.kill(int(PROXY_PID), signal.SIGHUP)
    host, port = PROXY.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"not HTTP\r\n\r\n")
        connection.recv(1024)
    for model in get("label/model/values", {})[:1]:
        leaving = HTTPConnection(PROXY)
        body = {"model": model, "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
        leaving.request("POST", "/v1/chat/completions", json.dumps(body), {"content-type": "application/json"})
        time.sleep(0.02)
        leaving.close()


def panels(board: Json) -> list[Json]:
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def legend(template: str, labels: dict[str, str]) -> str:
    return re.sub(r"\{\{(\w+)\}\}", lambda name: labels.get(name[1], ""), template)


def expand(expression: str, variables: dict[str, str]) -> str:
    values = variables | {"__rate_interval": "15s", "__range": "5m"}
    # There is no last week here, so a few seconds ago stands in for it.
    return re.sub(r"\$(\w+)", lambda name: values[name[1]], expression).replace("offset 1w", "offset 5s")


def query(expression: str, instant: bool) -> Series:
    if instant:
        result = get("query", {"query": expression})["result"]
        return [(series["metric"], [float(series["value"][1])]) for series in result]
    span = {"start": str(STARTED), "end": str(time.time()), "step": "4"}
    result = get("query_range", {"query": expression, **span})["result"]
    return [(series["metric"], [float(value) for _, value in series["values"]]) for series in result]


def get(path: str, parameters: dict[str, str]) -> Json:
    connection = HTTPConnection(PROMETHEUS, timeout=30)
    connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
    answer = json.load(connection.getresponse())
    connection.close()
    assert answer["status"] == "success", (answer, parameters)
    return answer["data"]


if __name__ == "__main__":
    main()
