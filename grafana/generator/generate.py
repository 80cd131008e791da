"""Writes the dashboards' JSON: python grafana/generator/generate.py [DIRECTORY]."""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

import comparison
import overview
import routing


def main() -> None:
    directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "dashboards"
    directory.mkdir(parents=True, exist_ok=True)
    encoder = JSONEncoder(indent=2, sort_keys=True, ensure_ascii=False)
    for module in (overview, comparison, routing):
        (directory / f"{module.__name__}.json").write_text(encoder.encode(module.build()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
