"""blasd run."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from arrays import (
    assert_same,
    f32,
    load,
    load_safetensors,
    nrm2,
    random,
    save,
    save_safetensors,
    ulps,
)
from program import Program

NORM = {"name": "norm", "op": "nrm2", "x": "x.rows"}
NORMALIZE = [
    NORM,
    {"name": "inverse", "op": "divide", "operands": [1, "norm"]},
    {"op": "scal", "x": "x.rows", "alpha": "inverse"},
]


@pytest.fixture(autouse=True)
def _input(_in_empty_folder):
    save("x.npy", f32([0, 2], [-4, 0], [8, 0]))


def run(nodes, outputs=()):
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "outputs": list(outputs)}))
    return ["run", "graph.json", "--in", "x=x.npy"]


def outputs_of(blasd, *command):
    return {output["name"]: output["values"] for output in blasd.json(*command)["outputs"]}


def test_values_are_printed_and_inputs_saved(blasd):
    before = Path("x.npy").read_bytes()
    result = blasd.ok(*run(NORMALIZE, ["norm"]), "--out", "x=unit.fvecs")
    assert result.out == "norm\t2\nnorm\t4\nnorm\t8\n"
    assert_same(load("unit.fvecs"), f32([0, 1], [-1, 0], [1, 0]))
    assert Path("x.npy").read_bytes() == before


def test_values_can_be_saved_instead(blasd):
    nodes = [NORM, {"name": "peak", "op": "iamax", "x": "x.columns"}]
    command = run(nodes, [{"name": "norm", "type": "f64"}])
    assert blasd.ok(*command, "--out", "norm=norm.npy", "peak=peak.safetensors").out == ""
    assert_same(load("norm.npy"), np.array([2.0, 4, 8]))
    assert_same(load("peak.safetensors"), np.array([3, 1]))


def test_clipping_by_global_norm(blasd):
    tensors = {"a.grad": f32(6), "b.grad": np.array([8.0]), "c": f32(5), "step": np.array(3)}
    save_safetensors("m.safetensors", tensors, {"k": "v"})
    gradients = {"in": "model", "tensor": "*.grad"}
    nodes = [
        {"name": "norms", "op": "nrm2", "x": gradients},
        {"name": "total", "op": "nrm2", "x": "norms"},
        {"name": "ratio", "op": "divide", "operands": [5, "total"]},
        {"name": "factor", "op": "min", "operands": [1, "ratio"]},
        {"op": "scal", "x": gradients, "alpha": "factor"},
    ]
    files = ["--in", "model=m.safetensors", "--out", "model=m.safetensors"]
    assert outputs_of(blasd, *run(nodes, ["total"]), *files) == {"total": [10]}
    assert load_safetensors("m.safetensors") == (
        {"a.grad": 3, "b.grad": 4, "c": 5, "step": 3},
        {"k": "v"},
    )


def test_pairs_lists_and_blas_layouts(blasd):
    save("x.npy", f32(1, 2, 3))
    save("y.npy", f32(10, 20, 40))
    nodes = [
        {"name": "dot", "op": "dot", "x": {"in": "x", "incx": -1}, "y": "y"},
        {"name": "first", "op": "load", "x": {"in": "x", "n": 1, "offset": 1}},
        {"op": "axpy", "alpha": "first", "x": "x", "y": "y"},
        {"op": "copy", "x": {"in": "y", "n": 1}, "y": {"in": "x", "offset": 2}},
        {"name": "sums", "op": "asum", "x": ["x", "y"]},
    ]
    command = [*run(nodes, ["dot", "sums"]), "--in", "y=y.npy", "--out", "y=y.npy"]
    assert outputs_of(blasd, *command) == {"dot": [110], "sums": [15, 82]}
    assert_same(load("y.npy"), f32(12, 24, 46))


def test_swaps_and_rotates(blasd):
    save("x.npy", f32(1, 2))
    save("y.npy", f32(10, 20))
    nodes = [
        {"op": "swap", "x": "x", "y": "y"},
        {"name": "peak", "op": "amax", "x": "y"},
        {"op": "rot", "x": "x", "y": "y", "c": "peak", "s": 1},
        {"op": "rotm", "x": "x", "y": "y", "h11": 1, "h12": 2, "h21": 0, "h22": -1},
    ]
    command = [*run(nodes, ["peak"]), "--in", "y=y.npy", "--out", "x=x.npy", "y=y.npy"]
    assert outputs_of(blasd, *command) == {"peak": [2]}
    assert_same(load("x.npy"), f32(5, 10))
    assert_same(load("y.npy"), f32(8, 16))


def test_tensors_are_paired_by_name(blasd):
    np.savez("a.npz", w=f32(1, 2), v=f32(10, 20))
    np.savez("b.npz", v=f32(100, 200), w=f32(3, 4))
    nodes = [
        {"name": "peaks", "op": "amax", "x": "a"},
        {"op": "axpy", "alpha": 1, "x": "a", "y": "b"},
        {"op": "scal", "alpha": "peaks", "x": "b"},
    ]
    command = [*run(nodes, ["peaks"]), "--in", "a=a.npz", "b=b.npz", "--out", "b=c.npz"]
    assert outputs_of(blasd, *command) == {"peaks": [20, 2]}
    np.testing.assert_equal(dict(np.load("c.npz")), {"v": [2200, 4400], "w": [8, 12]})

    np.savez("b.npz", w=f32(1, 2), u=f32(3, 4))
    blasd.refuses(*command, saying=["nodes[1]", "by name", "'v'", "'u'"])
    np.savez("b.npz", v=f32(1, 2), w=f32(3, 4), z=f32(5, 6))
    blasd.refuses(*command, saying=["nodes[1]", "nothing where y has tensor 'z'"])


def test_every_command_names_tensors_in_one_order(blasd: Program) -> None:
    names = [f"l.{i}" for i in range(1, 13)]
    tensors = {name: f32([int(name[2:])]) for name in sorted(names)}
    file = save_safetensors("m.safetensors", tensors | {"s.10": np.array(1), "s.9": np.array(1)})
    writing = ["-o", "out.safetensors"]
    for command in (["nrm2"], ["check"], ["scal", "--alpha", 2, *writing]):
        result = blasd.json(*command, file)
        assert [tensor["name"] for tensor in result["tensors"]] == names
        assert result["skipped"] == ["s.9", "s.10"]
    lines = [f"{name}\t{name[2:]}" for name in names]
    assert blasd.ok("nrm2", file).out.splitlines() == lines

    nodes = [
        {"name": "norm", "op": "nrm2", "x": "m"},
        {"name": "size", "op": "abs", "operands": ["norm"]},
        {"name": "total", "op": "sum", "x": "norm"},
    ]
    command = [*run(nodes, ["norm", "size", "total"]), "--in", f"m={file}"]
    want = [f"{value}\t{line}" for value in ("norm", "size") for line in lines]
    assert blasd.ok(*command).out.splitlines() == [*want, "total\t78"]
    norm, _, total = blasd.json(*command)["outputs"]
    assert norm["tensors"] == [{"name": name, "count": 1} for name in names]
    assert norm["values"] == list(range(1, 13))
    assert "tensors" not in total


def test_each_row_is_named_after_its_tensor(blasd: Program) -> None:
    np.savez("m.npz", c=f32([3]), b=np.zeros((0, 1), "f4"), a=f32([1], [2]))
    command = [*run([{**NORM, "x": "m.rows"}], ["norm"]), "--in", "m=m.npz"]
    assert blasd.ok(*command).out == "norm\ta\t1\nnorm\ta\t2\nnorm\tc\t3\n"


def test_sums_and_signed_extremes(blasd: Program) -> None:
    save("x.npy", f32([0.5, -1], [-3, -2]))
    nodes = [{"name": op, "op": op, "x": "x.rows"} for op in ("sum", "max", "min")]
    for op in ("argmax", "argmin"):
        for by in ("value", "magnitude"):
            nodes.append({"name": f"{op} {by}", "op": op, "by": by, "x": "x.rows"})
    nodes.append({"name": "floor", "op": "max", "operands": ["sum", -1]})
    nodes.append({"name": "flat", "op": "merge", "x": "argmin value"})
    nodes.append({"name": "ratio", "op": "divide_or", "operands": [2, "argmax value", 7]})
    assert outputs_of(blasd, *run(nodes, [node["name"] for node in nodes])) == {
        "sum": [-0.5, -5],
        "max": [0.5, -2],
        "min": [-1, -3],
        "argmax value": [0, 1],
        "argmax magnitude": [1, 0],
        "argmin value": [1, 0],
        "argmin magnitude": [0, 1],
        "floor": [-0.5, -1],
        "flat": [2],
        "ratio": [7, 2],
    }


def test_reductions_of_no_numbers(blasd: Program) -> None:
    save("x.npy", np.zeros((0, 2), "f4"))
    nodes = [
        {"name": "none", "op": "max", "x": "x.rows"},
        {"name": "merged", "op": "merge", "x": "none"},
        {"name": "where", "op": "argmin", "by": "value", "x": "none"},
        {"name": "each", "op": "min", "x": "x.columns"},
    ]
    assert outputs_of(blasd, *run(nodes, [node["name"] for node in nodes])) == {
        "none": [],
        "merged": ["-Infinity"],
        "where": [-1],
        "each": ["Infinity", "Infinity"],
    }
    # That is their definition, and no overflow.
    assert "Inf" not in blasd.ok(*run(nodes, ["merged"]), "--out", "each=each.npy").err
    assert_same(load("each.npy"), f32(np.inf, np.inf))


def test_a_sum_of_real_and_complex_tensors_is_complex(blasd: Program) -> None:
    np.savez("m.npz", a=f32(1, 2), b=np.array([3 + 4j], "c8"))
    nodes = [{"name": "each", "op": "sum", "x": "m"}, {"name": "all", "op": "merge", "x": "each"}]
    got = outputs_of(blasd, *run(nodes, ["each", "all"]), "--in", "m=m.npz")
    assert got == {"each": [[3, 0], [3, 4]], "all": [[6, 4]]}


def test_a_graph_with_as_many_nodes_and_outputs_as_the_limit(cramped: Program) -> None:
    nodes = [{**NORM, "name": "0"}]
    nodes += [{"name": f"{i + 1}", "op": "add", "operands": [f"{i}", 1]} for i in range(1023)]
    got = outputs_of(cramped, *run(nodes, [node["name"] for node in nodes]))
    assert got == {f"{i}": [2 + i, 4 + i, 8 + i] for i in range(1024)}


def test_paired_tensors_have_one_shape(blasd):
    save("y.npy", np.zeros((2, 3), "f4"))
    files = ["--in", "y=y.npy", "--out", "y=y.npy"]
    blasd.refuses(*run([{"op": "copy", "x": "x", "y": "y"}]), *files, saying=["[3, 2]", "[2, 3]"])
    dot = run([{"name": "dot", "op": "dot", "x": "x", "y": "y"}], ["dot"])
    blasd.refuses(*dot, *files, saying=["[3, 2]", "[2, 3]"])
    blasd.ok(*run([{"op": "copy", "x": "x.rows", "y": "y.columns"}]), *files)
    assert_same(load("y.npy"), load("x.npy").T)


def test_one_vector_goes_with_each_of_many(blasd):
    save("q.npy", f32(1, 10))
    nodes = [
        {"name": "a", "op": "dot", "x": "x.rows", "y": "q"},
        {"op": "axpy", "alpha": -1, "x": "q", "y": "x.rows"},
        {"name": "b", "op": "dot", "x": "q", "y": "x.rows"},
    ]
    got = outputs_of(blasd, *run(nodes, "ab"), "--in", "q=q.npy")
    assert got == {"a": [20, -4, 8], "b": [-81, -105, -93]}
    onto_one = run([{"op": "copy", "x": "x.rows", "y": "q"}])
    blasd.refuses(*onto_one, "--in", "q=q.npy", saying=["x has 3 items and y has 1"])


def test_loose_ends_get_warnings(blasd):
    command = run([{"op": "copy", "x": "x", "y": "y"}])
    err = blasd.ok(*command, "--in", "y=x.npy", "z=x.npy", "--out", "x=out.npy").err
    assert all(words in err for words in ["x unchanged", "to y is dropped", "uses the input z"])


def test_a_quick_return_gets_a_warning_and_an_empty_tensor_none(blasd):
    skipping = run([{"name": "sum", "op": "asum", "x": {"in": "x", "incx": 0, "n": 2}}], ["sum"])
    assert "nodes[0]: quick return: n, incx or" in blasd.ok(*skipping).err
    save("x.npy", f32())
    assert blasd.ok(*run([{"name": "sum", "op": "asum", "x": "x"}], ["sum"])).err == ""
    save("y.npy", f32(1, 2))
    beside_a_batch = [
        {"name": "sum", "op": "asum", "x": "x"},
        {"name": "part", "op": "asum", "x": {"in": "y", "n": 1}},
    ]
    assert blasd.ok(*run(beside_a_batch, ["sum", "part"]), "--in", "y=y.npy").err == ""


def test_complex_and_infinite_numbers(blasd):
    save("x.npy", np.array([1 + 2j]))
    nodes = [
        {"op": "scal", "x": "x", "alpha": [0, -1]},
        {"name": "z", "op": "dot", "x": "x", "y": "x"},
        {"name": "low", "op": "min", "operands": [0, "-Infinity"]},
    ]
    command = run(nodes, ["z", "low"])
    assert outputs_of(blasd, *command) == {"z": [[3, -4]], "low": ["-Infinity"]}
    assert blasd.ok(*command).out == "z\t3-4j\nlow\t-Infinity\n"


def test_an_inner_axis_is_in_numpys_order(blasd):
    x = random((5, 7, 2))
    save("x.npy", x)
    got = outputs_of(blasd, *run([{**NORM, "x": {"in": "x", "axis": 1}}], ["norm"]))
    assert ulps(got["norm"], nrm2(x, axis=1).ravel(), "f4") <= 1


def test_a_saved_value_keeps_its_shape(blasd):
    x = random((5, 7, 2))
    save("x.npy", x)
    blasd.ok(*run(NORMALIZE[:2]), "--out", "inverse=inverse.npy")
    assert ulps(load("inverse.npy"), 1 / nrm2(x, axis=2), "f4") <= 1


def test_a_write_across_axes_is_refused(blasd):
    save("x.npy", random((3, 3, 3)))
    node = {"op": "copy", "x": "x.columns", "y": {"in": "x", "axis": 1}}
    blasd.refuses(*run([node]), "--out", "x=x.npy", saying=["nodes[0]", "another axis"])


def test_nothing_is_saved_when_the_graph_makes_a_nan(blasd):
    save("x.npy", f32([0, 0], [0, 2]))
    command = [*run(NORMALIZE), "--out", "norm=norm.npy", "x=x.npy"]
    blasd.refuses(*command, saying=["CHECK_NUMERICS_FAIL", "2 finite elements"], status=1)
    blasd.refuses(*command, "--check", "fail", saying=["CHECK_NUMERICS_FAIL"], status=1)
    blasd.ok(*command, "--check", "report")
    blasd.ok(*command)  # Those NaN are not new.
    assert_same(load("x.npy"), f32([np.nan, np.nan], [0, 1]))


def test_no_output_appears_unless_all_can(blasd):
    command = [*run(NORMALIZE), "--out", "norm=norm.npy", "x=no/such.npy"]
    blasd.refuses(*command, saying=["no/such.npy"])


def test_outputs_are_put_back_if_a_later_one_cannot_take_its_place(blasd):
    save("x.npy", random((100_000, 2)))
    save("a.npy", f32(7))
    command = run([*NORMALIZE, {**NORM, "name": "after"}], ["after"])
    # More results than the pipe holds keep the program waiting, with every file ready to rename.
    with blasd.start(*command, "--out", "inverse=a.npy", "norm=b.npy", "x=c.npy") as process:
        process.stdout.readline()
        Path("c.npy").mkdir()
        assert "c.npy: cannot replace it" in process.communicate()[1]
    assert process.returncode == 2
    assert sorted(path.name for path in Path().iterdir()) == [
        "a.npy",
        "c.npy",
        "graph.json",
        "x.npy",
    ]
    assert_same(load("a.npy"), f32(7))


def test_explain_runs_nothing(blasd):
    unused = {"name": "unused", "op": "asum", "x": "x"}
    command = [*run([*NORMALIZE, unused], ["norm"]), "--out", "x=unit.npy", "--explain"]
    jobs = blasd.json("info")["jobs_finished"]
    plan = blasd.json(*command)
    assert (plan["reads"], plan["writes"], plan["dropped"]) == (24, 24, [3])
    assert [p["on_chip"] for p in plan["passes"] if p["reads"]] == [True]
    assert plan["names"] == ["norm", "inverse", "nodes[2]", "unused"]
    text = blasd.ok(*command).out
    assert all(words in text for words in ["nrm2 norm", "scal nodes[2]", "or repeated: unused"])
    assert blasd.ok(*command, "--graphviz").out.startswith("digraph")
    assert blasd.json("info")["jobs_finished"] == jobs
    assert not Path("unit.npy").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_graph_as_editors_save_it(blasd, encoding):
    command = run([])
    text = (
        '\ufeff// Norms.\r\n{"outputs": "é",\r\n\t"nodes": {"x": "x", "op": "asum", "name": "é"}}'
    )
    Path("graph.json").write_bytes(text.encode(encoding))
    assert outputs_of(blasd, *command) == {"é": [14]}


def test_the_examples_in_help_and_manual(blasd):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    usage = blasd.ok("run", "--help").out
    for graph in (re.search(r"```json\n(.*?)```", manual, re.S)[1], usage.split("holds")[-1]):
        command = run([])
        Path("graph.json").write_text(graph)
        assert outputs_of(blasd, *command, "--out", "x=unit.npy") == {"norm": [2, 4, 8]}
        assert_same(load("unit.npy"), f32([0, 1], [-1, 0], [1, 0]))


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"op": "norm", "x": "x"}, ["nodes[1].op", '"norm"', "nrm2"]),
        ({"x": "x"}, ["nodes[1]", '"op"']),
        ({"op": "scal", "x": "x"}, ["nodes[1]", '"alpha" is missing']),
        ({"op": "nrm2", "x": "x", "axis": 0}, ["nodes[1].axis", "no such field"]),
        ({"op": "nrm2", "x": "y.rows"}, ["nodes[1].x", '"y"', "--in"]),
        ({"op": "nrm2", "x": "x.row"}, ["nodes[1].x", '"x.rows" or "x.columns"']),
        ({"op": "nrm2", "x": ["x", 3]}, ["nodes[1].x[1]", "got 3"]),
        ({"op": "nrm2", "x": {"in": "x", "inc": 2}}, ["nodes[1].x.inc", "incx"]),
        ({"op": "nrm2", "x": {"in": "x", "n": 2**63}}, ["nodes[1].x.n", "integer"]),
        ({"op": "nrm2", "x": {"in": "x", "axis": 2}}, ["nodes[1].x", "x.npy", "axes -2 to 1"]),
        ({"op": "nrm2", "x": {"in": "x", "n": 7}}, ["INVALID_SIZE", "nodes[1].x"]),
        ({"op": "nrm2", "x": "x", "name": "norm"}, ["nodes[1].name", "earlier node"]),
        ({"op": "nrm2", "x": "x", "name": "x"}, ["nodes[1].name", "no input"]),
        ({"op": "scal", "x": "norm", "alpha": 2}, ["nodes[1].x", "only reductions"]),
        ({"op": "scal", "x": "x", "alpha": "later"}, ["nodes[1].alpha", '"later"', "earlier"]),
        ({"op": "scal", "x": "x.columns", "alpha": "norm"}, ["INVALID_VALUE", "nodes[1]"]),
        ({"op": "argmax", "x": "x"}, ['"by" is missing', '"magnitude" or "value"']),
        ({"op": "argmin", "x": "x", "by": "size"}, ["nodes[1].by", '"size"']),
        ({"op": "max", "x": "x", "by": "value"}, ["nodes[1].by", "no such field"]),
        ({"op": "max", "x": "x", "operands": [1, 2]}, ["nodes[1].operands", "no such field"]),
        ({"op": "merge", "x": "x"}, ["nodes[1].x", "a reduction's value: norm"]),
        ({"op": "add", "operands": ["norm", None]}, ["nodes[1].operands[1]", "null"]),
        ({"op": "add", "operands": ["norm"]}, ["INVALID_VALUE", "nodes[1].operands"]),
    ],
    ids=lambda value: json.dumps(value) if isinstance(value, dict) else "",
)
def test_a_mistake_names_its_node_and_field(blasd, node, words):
    command = run([NORM, node, {"name": "later", "op": "asum", "x": "x"}], ["norm"])
    # Each node on a line of its own, from line 2.
    text = re.sub(r'(?<=}), (?={)|(?<="nodes": \[)', r"\g<0>\r\n", Path("graph.json").read_text())
    Path("graph.json").write_bytes(text.encode())
    blasd.refuses(*command, "--out", "x=x.npy", saying=["graph.json: line 3: nodes[1]", *words])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'{"nodes": [\n{"op": "nrm2"\n "x": "x"}]}', ["line 3"]),
        (b'{"nodes": [\n{"op": "nrm2", "x": "x"},\n]}', ["line 3"]),
        (b'{"nodes": {"op": "nrm2", "x": "x", "x": "y"}}', ['line 1: the key "x" is given twice']),
        (b'{"nodes": [], "output": []}', ["output: no such field", "outputs"]),
        (b'{"nodes": [], "outputs": ["x"]}', ["outputs[0]", "name of a value"]),
        ("{\n\u201cnodes\u201d: []}".encode(), ["line 2", "\\u201c", "plain quotes"]),
        ('{"nodes":\xa0[]}'.encode(), ["line 1", "\\u00a0"]),
        (b"[]", ["an object with nodes"]),
        (b"", ["line 1"]),
        (b'{"nodes":\n{"op": "nrm2", "x": {"in": "x",\n"n": 1.5\n}}}', ["line 3: nodes.x.n"]),
        ('{"nodes":\n"é"}'.encode("cp1252"), ["line 2", "UTF-8"]),
        ('{"nodes": []}'.encode("utf-16") + b"\0", ["UTF-16"]),
    ],
)
def test_a_mistake_in_the_text(blasd, text, words):
    command = run([])
    Path("graph.json").write_bytes(text)
    blasd.refuses(*command, saying=["INVALID_VALUE: graph.json", *words])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--in y.npy", ["NAME=FILE"]),
        ("--in x=x.npy", ["twice"]),
        ("--in y=missing.npy", ["missing.npy"]),
        ("--out y=y.npy", ["y=y.npy", "no input or node"]),
        ("--out norm=graph.json", ["graph.json", "--json prints"]),
        ("--out x=y.txt", ["y.txt", "must end in"]),
        ("--out x=y.npy norm=./y.npy", ["twice"]),
    ],
)
def test_a_mistake_in_the_flags(blasd, flags, words):
    blasd.refuses(*run(NORMALIZE), *flags.split(), saying=["INVALID_VALUE", *words])


def test_a_value_that_overflows_is_not_saved_unasked(blasd):
    save("x.npy", f32([3e38, 3e38]))
    words = ['1 Inf in "norm"', '"type": "f64"']
    command = run([NORM], ["norm"])
    err = blasd.ok(*command).err
    assert all(word in err for word in words)
    command += ["--out", "norm=norm.npy"]
    blasd.refuses(*command, saying=["CHECK_NUMERICS_FAIL", *words], status=1)
    blasd.ok(*command, "--check", "report")
    assert_same(load("norm.npy"), f32(np.inf))
    wide = run([NORM], [{"name": "norm", "type": "f64"}])
    assert blasd.ok(*wide, "--out", "norm=norm.npy").err == ""
    assert load("norm.npy") == pytest.approx([3e38 * 2**0.5])


def test_a_value_is_saved_when_its_inf_was_in_the_data(blasd):
    save("x.npy", f32([np.inf, 1]))
    assert "1 Inf" in blasd.ok(*run([NORM]), "--out", "norm=norm.npy").err
    assert_same(load("norm.npy"), f32(np.inf))


@pytest.mark.parametrize("flags", [[], ["--explain"]], ids=str)
def test_a_wrong_output_type_suggests_only_those_that_work(blasd, flags):
    command = run([NORM], [{"name": "norm", "type": "i32"}])
    blasd.refuses(*command, *flags, saying=["outputs[0].type", "expected f32 or f64"])
