"""Writes small graphs that between them use every field into the corpus."""

import json
import sys
from pathlib import Path

norm = {"name": "n", "op": "nrm2", "x": "x.rows"}
batch = {"in": "z", "n": 2, "incx": 2, "offset": 1, "stride": 6, "batch_count": 3}
nodes = [
    {"name": "v", "op": "where", "operands": ["n", [0, 1], "-Infinity"]},
    {"name": "v", "op": "dotc", "x": "n", "y": "n"},
    {"name": "v", "op": "iamax", "x": ["z.columns", {"in": "m", "tensor": ["a", "*"]}]},
    {"name": "v", "op": "argmax", "by": "value", "x": "m"},
    {"name": "v", "op": "max", "x": "x.columns"},
    {"name": "v", "op": "merge", "x": "n"},
    {"name": "v", "op": "divide_or", "operands": [1, "n", 0]},
    {"name": "v", "op": "load", "x": "z"},
    {"op": "scal", "x": {"in": "x", "axis": 1}, "alpha": 2},
    {"op": "axpy", "x": {**batch, "offset": 0}, "y": batch, "alpha": [1, 2]},
    {"op": "copy", "x": "x.columns", "y": {"in": "x", "axis": 0}},
]

for number, node in enumerate(nodes):
    graph = {"nodes": [norm, node], "outputs": [{"name": "n", "type": "f64"}]}
    Path(sys.argv[1], f"seed{number}").write_text(json.dumps(graph, separators=(",", ":")))
