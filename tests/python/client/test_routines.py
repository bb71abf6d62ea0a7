"""The one-line helpers."""

import numpy as np
import pytest
from arrays import assert_same, ulps
from rig import refused

import blasd

pytestmark = pytest.mark.usefixtures("client")


@pytest.fixture
def x():
    return np.random.default_rng(0).standard_normal((3, 4, 5)).astype("f4")


@pytest.mark.parametrize("axis", [None, 0, 1, 2, -2])
def test_every_axis(x, axis):
    wide, before = x.astype("f8"), x.copy()
    norms = np.sqrt((wide**2).sum(axis))
    kept = np.sqrt((wide**2).sum(axis, keepdims=True))
    assert ulps(blasd.nrm2(x, axis), norms, "f4") <= 1
    np.testing.assert_array_equal(blasd.iamax(x, axis), abs(x).argmax(axis) + 1)
    np.testing.assert_array_equal(blasd.iamin(x, axis), abs(x).argmin(axis) + 1)
    np.testing.assert_array_equal(blasd.check(x, axis).amax, abs(x).max(axis))
    assert_same(blasd.scal(x, norms, axis), x * kept.astype("f4"))
    assert ulps(blasd.normalize(x, axis), wide / kept, "f4") <= 2
    clipped, found = blasd.clip(x, 2, axis)
    assert ulps(clipped, wide * np.minimum(1, 2 / kept), "f4") <= 2
    np.testing.assert_allclose(found, norms, rtol=1e-15)
    assert_same(x, before)


def test_a_norm_past_float32():
    assert blasd.nrm2(np.full(4, 2.0**127, "f4"), dtype="f8") == 2.0**128


def test_check_is_true_when_all_is_finite(x):
    assert blasd.check(x).first_nonfinite == -1
    assert blasd.check(x)
    x[1, 0, 2] = np.inf
    assert blasd.check([x[0], x]).first_nonfinite.tolist() == [-1, 22]
    assert not blasd.check(x)


def test_clip_a_list_in_place(client):
    parts = [np.array([6], "f2"), np.array([[0, 8, 9]], ">f8")[:, :2], client.upload([24.0])]
    clipped, norm = blasd.clip(parts, 13, inplace=True)
    assert norm == 26
    assert all(a is b for a, b in zip(clipped, parts, strict=True))
    assert [np.asarray(part).tolist() for part in parts] == [[3], [[0, 4]], [12]]


@pytest.mark.parametrize("axis", [None, 1])
def test_clip_writes_nothing_after_a_nan(client, axis):
    x = client.upload([[30, 40], [np.nan, 0]])
    with refused("CHECK_NUMERICS_FAIL", "nan", "nothing was clipped"):
        blasd.clip(x, 1, axis)
    assert x[0].download().tolist() == [30, 40]


def test_bad_arguments(x):
    for limit in (-1, np.nan):
        with refused("INVALID_VALUE", "max_norm"):
            blasd.clip(x, limit)
    with refused("INVALID_VALUE", "axis is 3"):
        blasd.nrm2(x, 3)
    with refused("INVALID_VALUE", "axis=None"):
        blasd.normalize([x, x])
    with refused("INVALID_VALUE", "alpha has shape (4, 3)"):
        blasd.scal(x, np.ones((4, 3)), -1)
    with refused("INVALID_VALUE", "int64"):
        blasd.scal(np.arange(3), 0.5, inplace=True)
    for frozen in ([1.0], np.broadcast_to(1.0, 3)):
        with refused("INVALID_VALUE", "writable"):
            blasd.scal(frozen, 2, inplace=True)


def test_nothing_is_left_in_the_daemon(client, x):
    before = client.info().memory_used
    blasd.scal(x, np.ones((3, 4)), -1, client=client)
    with refused("INVALID_VALUE"):
        blasd.scal(x, 1j, client=client)
    assert client.info().memory_used == before
