"""Building graphs, and what comes back for them."""

import functools
import operator
import traceback

import numpy as np
import pytest
from arrays import assert_same
from rig import refused

import blasd

MATRIX = np.array([[3, -4], [0, 0], [-12, 5]], "f4")


@pytest.fixture
def x(client):
    return client.upload(MATRIX)


@pytest.fixture
def g():
    return blasd.Graph()


def test_the_main_job(client, x, g):
    norm = g.nrm2(x.rows)
    g.scal(x.rows, g.where(norm > 0, 1 / norm, 1))
    outputs = {"norm": norm, "peak": g.iamax(x.rows), "at": g.argmax(x.rows, by="magnitude")}
    plan = client.explain(g, outputs)
    result = client.submit(g, outputs).result()

    assert_same(result["norm"], np.array([5, 0, 13], "f4"))
    assert_same(result["peak"], np.array([2, 1, 1]))
    assert_same(result["at"], np.array([1, 0, 0]))
    np.testing.assert_allclose(x, [[0.6, -0.8], [0, 0], [-12 / 13, 5 / 13]], rtol=2e-7)
    assert (plan.reads, plan.writes, result.stats.passes) == (x.nbytes, x.nbytes, 1)
    assert str(plan).startswith("pass 0: ")
    assert "3 items, reads 24 B, writes 24 B, 1 launch" in plan.to_graphviz()


def test_swaps_and_rotations_fuse(client, x, g):
    y = client.upload(10 * MATRIX)
    c = np.array([[1], [2], [3]], "f4")
    g.swap(x.rows, y.rows)
    g.rot(x.rows, y.rows, client.upload(c.ravel()), 0.5)
    g.rotm(x.rows, y.rows, 1, 2, 0, -1)
    result = client.run(g, {"sums": g.sum(y.rows)})

    a, b = (10 * c + 0.5) * MATRIX, (c - 5) * MATRIX
    np.testing.assert_array_equal(x, a + 2 * b)
    np.testing.assert_array_equal(y, -b)
    np.testing.assert_array_equal(result["sums"], -b.sum(axis=1))
    assert result.stats.bytes_written == 2 * x.nbytes


def test_a_rotation_names_what_is_wrong(client, x, g):
    g.rot(x, client.upload(MATRIX), 1j, 0)
    with pytest.raises(blasd.Error, match="c, is complex, but must be real"):
        client.run(g)
    g = blasd.Graph()
    g.rot(x, client.upload(MATRIX), 1e38, 0)
    with pytest.warns(RuntimeWarning, match="overflow encountered in rot"):
        client.run(g)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_operators(client, g, name):
    op, a, b = getattr(operator, name), np.array([1.0, 2, 3]), np.array([3.0, 2, -1])
    value = g.load(client.upload(a))
    two = np.float32(2)
    result = client.run(
        g, {"array": op(value, client.upload(b)), "right": op(value, 2), "left": op(two, value)}
    )
    np.testing.assert_array_equal(list(result.values()), [op(a, b), op(a, 2), op(2, a)])


def test_functions_of_values(client, x, g):
    norms = g.nrm2(x.rows)
    outputs = {
        "min": g.min(norms, 6),
        "max": g.max(norms, 6),
        "root": g.sqrt(norms * norms),
        "neg": -norms,
        "abs": abs(norms - 6),
        "finite": g.isfinite(1 / norms),
        "smallest": g.argmin(norms, by="value"),
        "next": g.argmax(norms, by="value") + 0.5,
        "constant": g.scalar("c", 7),
        "quotient": g.divide_or(65, norms, -1),
        "reduced": g.sum(-norms) + g.min(norms - 1),
    }
    assert {name: a.tolist() for name, a in client.run(g, outputs).items()} == {
        "min": [5, 0, 6],
        "max": [6, 6, 13],
        "root": [5, 0, 13],
        "neg": [-5, 0, -13],
        "abs": [1, 6, 7],
        "finite": [1, 0, 1],
        "smallest": 1,
        "next": 2.5,
        "constant": 7,
        "quotient": [13, -1, 5],
        "reduced": -19,
    }


def test_two_operands(client, x, g):
    query, y = client.upload(np.array([1, 2], "f4")), client.empty((3, 2), "f4")
    z = client.upload([1j, 2])
    g.copy(x, y)
    g.axpy(g.amin(x.rows), query, y.rows)
    outputs = {"rows": g.dot(x.rows, query), "all": g.dot(x, x), "dotc": g.dotc(z, z)}
    result = client.run(g, outputs)
    assert [a.tolist() for a in result.values()] == [[-5, 0, -2], 194, 5]
    assert y.download().tolist() == [[6, 2], [0, 0], [-7, 15]]


def test_lists_and_columns(client, x, g):
    wide = client.upload([8.0, 15.0])
    result = client.run(g, {"list": g.nrm2([x.rows, wide, x[0]]), "sums": g.asum(x.columns)})
    assert_same(result["list"], np.array([5.0, 0, 13, 17, 5]))
    assert result["sums"].tolist() == [15, 9]


def test_output_types_and_stores(client, x, g):
    norms, peaks = client.empty((3, 2), "f2"), client.empty(3, "i4")
    g.store(g.nrm2(x.rows), norms[:, 1])
    g.store(g.iamax(x.rows), peaks)
    result = client.run(
        g, {"f8": g.nrm2(x).astype("f8"), "i4": g.argmax(x, by="magnitude").astype("i4")}
    )
    assert_same(result["f8"], np.array(194**0.5))
    assert_same(result["i4"], np.array(4, "i4"))
    assert norms.download().tolist() == [[0, 5], [0, 0], [0, 13]]
    assert peaks.download().tolist() == [2, 1, 1]


@pytest.mark.parametrize("how", ["run", "submit", "stream"])
def test_large_outputs_leave_nothing_behind(client, g, how):
    host = np.arange(700_000.0).reshape(700, 1000, 1)
    x = client.upload(host)
    before = client.info().memory_used
    send = client.stream().submit if how == "stream" else getattr(client, how)
    answer = send(g, {"norms": g.nrm2(x.rows)})
    assert_same((answer if how == "run" else answer.result())["norms"], host[..., 0])
    assert client.info().memory_used == before


def test_prepared_graph(client, x, g):
    g.scal(x, g.scalar("alpha", 2))
    prepared = client.prepare(g, {"sum": g.asum(x)})
    y = client.upload(np.ones((3, 2), "f4"))
    assert prepared.run()["sum"] == 48
    assert prepared.submit({"alpha": 0.5}, {x: y}).result()["sum"] == 3
    assert client.stream().submit_prepared(prepared, {"alpha": 3}).result()["sum"] == 144
    with refused("INVALID_VALUE", "beta"):
        prepared.run({"beta": 1})
    with refused("INVALID_VALUE", "whole"):
        prepared.run(arrays={x[0]: y[1]})
    with refused("INVALID_VALUE", "key of `arrays` is not in the prepared graph"):
        prepared.run(arrays={y: x})
    with refused("INVALID_VALUE", "(3, 2), not (2, 3)"):
        prepared.run(arrays={x: client.empty((2, 3), "f4")})


@pytest.mark.parametrize("how", ["run", "submit", "stream"])
def test_bad_bindings_are_named(client, x, g, how):
    g.scal(x, g.scalar("alpha", 2))
    prepared, freed = client.prepare(g), x.copy()
    freed.free()
    stream = functools.partial(client.stream().submit_prepared, prepared)
    send = stream if how == "stream" else getattr(prepared, how)
    for words, arguments in {
        "got ndarray; Client.upload": {"arrays": {x: MATRIX}},
        "got str": {"arrays": {"x": x}},
        "arrays must be a dict": {"arrays": [x]},
        "scalars must be a dict": {"scalars": 2},
        "got NoneType": {"scalars": {"alpha": None}},
        "name is of type int": {"scalars": {1: 2}},
        "request_id is of type int": {"request_id": 1},
    }.items():
        with refused("INVALID_VALUE", words):
            send(**arguments)
    with refused("INVALID_POINTER", "freed"):
        send(arrays={x: freed})
    assert_same(x.download(), MATRIX)


def test_a_prepared_graph_keeps_its_arrays(client):
    g = blasd.Graph()
    prepared = client.prepare(g, {"norm": g.nrm2(client.upload([3.0, 4.0]))})
    del g
    assert prepared.run()["norm"] == 5


def test_recipes_on_a_view_that_is_not_one_vector(client, g):
    x = client.upload([[3.0, 0, 7], [0, 4, 7]])
    clipping, normalizing = g.clip(x[:, :2], 2.5), g.normalize(x[:, :2])
    result = client.run(g, clipping._asdict() | {"clipped": normalizing.norms})
    assert result == {"norms": 5, "global_norm": 5, "factor": 0.5, "clipped": 2.5}
    np.testing.assert_allclose(x, [[0.6, 0, 7], [0, 0.8, 7]], rtol=1e-15)


def test_prepared_clip_refuses_a_negative_limit(client, x, g):
    prepared = client.prepare(g, {"factor": g.clip(x.rows, 100).factor})
    assert prepared.run({"max_norm": 194**0.5 / 2})["factor"] == 0.5
    with refused("INVALID_VALUE", "max_norm"):
        prepared.run({"max_norm": -1})


def test_mistakes_are_named(client, x, g):
    norms = g.nrm2(x.rows)
    for words, mistake in {
        "Client.upload": lambda: g.nrm2(MATRIX),
        "got ndarray": lambda: g.scal(x.rows, np.ones(3)),
        "(3, 2) and y (2, 3)": lambda: g.axpy(1, x, client.empty((2, 3), "f4")),
        "give one of nan, inf": lambda: client.run(g, {"c": g.check(x)}),
        "(3,) and (2,)": lambda: norms + g.nrm2(x.columns),
        "alpha has shape (3,)": lambda: g.scal(x, norms),
        "another graph": lambda: blasd.Graph().sqrt(norms),
        "output 'n' belongs": lambda: client.run(blasd.Graph(), {"n": norms}),
        "must be a Value": lambda: client.run(g, {"n": g.scal(x, 1)}),
        "must be a dict": lambda: client.run(g, norms),
        "check is 'yes'": lambda: client.run(g, check="yes"),
        "cannot be stored": lambda: g.store(norms, x[0]),
        "must be a blasd.Graph": lambda: client.run(norms),
        "name is of type int": lambda: client.run(g, {1: norms}),
        "max_norm is -1": lambda: g.clip(x, -1),
    }.items():
        with refused("INVALID_VALUE", words):
            mistake()
    with pytest.raises(TypeError, match="where"):
        max(norms, 1)


def test_a_refusal_points_to_the_line(client, x, g):
    g.scal(x, 1j)
    line = traceback.extract_stack()[-1].lineno - 1
    with refused("INVALID_VALUE") as caught:
        client.submit(g)
    text = "".join(traceback.format_exception(caught.value))
    assert "\nblasd.Error: INVALID_VALUE: nodes[0]" in text
    assert f"nodes[0] is the scal at {__file__}:{line}\n" in text
    assert "grpc" not in text


@pytest.mark.parametrize("how", ["run", "submit", "prepare", "explain", "stream"])
def test_a_refusal_has_its_field(client, x, g, how):
    g.nrm2(x)
    g.nrm2([x, x.strided(2, inc=0)])
    with refused("INVALID_VALUE") as caught:
        client.stream().submit(g).result() if how == "stream" else getattr(client, how)(g)
    assert caught.value.field == "nodes[1].x[1].inc"
    assert caught.value.__notes__[0].startswith("nodes[1] is the nrm2 at")


def test_a_name_in_a_message_is_not_taken_for_a_field(client, x, g):
    prepared = client.prepare(g, {"norm": g.nrm2(x)})
    with refused("INVALID_VALUE", "nodes[0]") as caught:
        prepared.run({"nodes[0]": 1})
    assert not hasattr(caught.value, "__notes__")


def test_making_an_inf_warns_once_at_the_users_line(client, g):
    g.scal(client.upload(np.array([np.nan, np.inf, 6e4], "f2")), 2)
    job = client.submit(g)
    with pytest.warns(RuntimeWarning, match="overflow encountered in scal") as caught:
        job.result()
    assert caught[0].filename == __file__
    assert [(f.side, f.nan, f.inf) for f in job.result().report] == [
        ("before", 1, 1),
        ("after", 1, 2),
    ]


def test_only_what_the_job_made_warns(client):
    def run(data, build):
        g = blasd.Graph()
        value = build(g, client.upload(data))
        client.run(g, {} if value is None else {"value": value})

    with pytest.warns(RuntimeWarning, match="invalid value encountered in scal"):
        run([np.inf], lambda g, x: g.scal(x, 0))
    # The totals alone would let the second row's two Infs hide the first row's overflow.
    for rows in [[3e38, 3e38]], [[3e38, 3e38], [np.inf, np.inf]]:
        with pytest.warns(RuntimeWarning, match="overflow encountered in nrm2"):
            run(np.float32(rows), lambda g, x: g.nrm2(x.rows))
    # Any warning fails a test.
    run([np.nan, np.inf], lambda g, x: g.nrm2(x))
    run([np.inf, 1], lambda g, x: g.scal(x, 2))


def test_a_failed_check_has_its_report(client, g):
    x = client.upload([[1.0, 2], [3, np.nan]])
    g.scal(x.rows, 2)
    job = client.submit(g, check="fail")
    with refused("CHECK_NUMERICS_FAIL") as caught:
        job.result()
    assert job.report == caught.value.report
    assert caught.value.__notes__[0].startswith("nodes[0] is the scal at")
    assert job.report[0].first_nonfinite == (1, 1)
    assert x[0].download().tolist() == [1, 2]
    assert client.submit(g, check="off").report == ()
