"""Writes the dashboards. Usage: python3 -m dashboards.generator [DIRECTORY]"""

import json
import sys
from pathlib import Path

from . import exporter, fleet, functions, node, service

directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
for board in (fleet.BOARD, node.BOARD, service.BOARD, functions.BOARD, exporter.BOARD):
    (directory / f"{board.name}.json").write_text(json.dumps(board.json(), indent=2) + "\n")
