"""Named buffers across stops, kills, device faults and a bad disk, as their users see them."""

import resource
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from program import BACKEND, DEADLINE, Daemon, Program, wait_until
from test_health import breakable


def content(blasd, name):
    blasd.ok("get", name, "-o", "got.npy")
    return np.load("got.npy").tolist()


def double(blasd, name):
    blasd.ok("scal", f"@{name}", "--alpha", 2, "-o", f"@{name}")


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait(DEADLINE)


def fill_the_disk(daemon, size=64 << 10):
    """From now on the daemon can write no file past `size`, which leaves room for its log."""
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.fixture
def large(site):
    """large.npy, which does not fit on a full disk."""
    np.save("large.npy", np.ones(1 << 16, np.float32))


def test_a_stop_saves_and_the_files_are_private(site):
    blasd = site.blasd
    with site.serve() as daemon:
        for name in ("kept", "../../removed"):
            blasd.ok("put", name, "x.npy")
        blasd.ok("rm", "../../removed")
        double(blasd, "kept")
        assert daemon.stop() == 0
    with site.serve():
        assert [buffer["name"] for buffer in blasd.json("ls")["buffers"]] == ["kept"]
        assert content(blasd, "kept") == [6, 8]

    folder = Path(site.events()["serving"]["data"])
    assert folder.parent == blasd.runtime / "state/blasd"
    assert all(stat.S_IMODE(p.stat().st_mode) & 0o77 == 0 for p in [folder, *folder.rglob("*")])


def test_a_name_that_begins_with_an_at_sign_is_never_taken_for_another(site):
    blasd = site.blasd
    with site.serve():
        for name in ("t", "@@t"):
            blasd.ok("put", name, "x.npy")
        for words in (["rm"], ["rm", "--tenant", "local"], ["save"], ["recover"]):
            blasd.refuses(*words, "@t", saying=["write @@t"])
        blasd.refuses("get", "@t", "-o", "got.npy", saying=["write @@t"])
        blasd.ok("rm", "@@t")
        assert content(blasd, "@t") == [3, 4]


def test_a_save_fails_once_the_folder_has_been_deleted(site):
    with site.serve("--data", "data") as daemon:
        site.blasd.ok("put", "t", "x.npy")
        shutil.rmtree("data")
        site.blasd.refuses("save", "t", saying=["STORAGE_ERROR"])
        assert daemon.stop() == 2


@pytest.mark.parametrize("how", ["on request", "in the background"])
def test_a_saved_write_outlasts_a_kill(site, how):
    with site.serve() as daemon:
        site.blasd.ok("put", "t", "x.npy")
        double(site.blasd, "t")
        if how == "on request":
            site.blasd.ok("save", "t")
        else:
            wait_until(lambda: site.metrics()["blasd_unsaved_buffers"] == 0)
        kill(daemon)
    with site.serve():
        assert content(site.blasd, "t") == [6, 8]


def test_a_full_disk_is_an_error_and_then_data_loss_until_it_is_recovered(site, large):
    blasd = site.blasd
    with site.serve() as daemon:
        blasd.ok("put", "t", "large.npy")
        fill_the_disk(daemon)
        blasd.refuses("put", "u", "large.npy", saying=["STORAGE_ERROR", "File too large"])
        double(blasd, "t")
        blasd.refuses("save", "t", saying=["STORAGE_ERROR", 'buffer "t"'])
        assert "File too large" in blasd.ok("ls").err
        assert site.metrics()["blasd_storage_errors_total"] >= 2
        assert set(content(blasd, "t")) == {2}
        assert daemon.stop() == 2

    with site.serve():
        blasd.refuses("nrm2", "@t", saying=["DATA_LOSS", "last save was at", "blasd recover t"])
        assert "DATA_LOSS" in blasd.json("ls")["buffers"][0]["error"]
        assert site.metrics()["blasd_lost_buffers"] == 1
        blasd.ok("recover", "t")
        assert set(content(blasd, "t")) == {1}
        assert site.metrics()["blasd_lost_buffers"] == 0


def test_a_damaged_file_is_reported_and_kept(site, large):
    with site.serve("--data", "data"):
        site.blasd.ok("put", "t", "large.npy")
    (file,) = Path("data/buffers").glob("*.current")
    with file.open("r+b") as opened:
        opened.seek(100_000)
        opened.write(b"?")
    with site.serve("--data", "data"):
        for command in (["nrm2", "@t"], ["recover", "t"]):
            site.blasd.refuses(*command, saying=["DATA_LOSS", file.name, "damaged"])
        assert site.events()["cannot load a named buffer"]["name"] == "t"
        assert site.metrics()["blasd_lost_buffers"] == 1


def test_the_folder_must_be_writable_and_free(site):
    serve = ["serve", "--backend", BACKEND, "--listen", f"unix:{site.blasd.runtime}/other.sock"]
    site.blasd.refuses(*serve, "--data", "x.npy/data", saying=["x.npy/data", "--data"])
    homeless = Program(site.blasd.runtime, HOME="", XDG_STATE_HOME="")
    homeless.refuses(*serve, saying=["$HOME", "--data"])
    with site.serve("--data", "data"):
        site.blasd.refuses(*serve, "--data", "data", saying=["another daemon", "--data"])


def test_the_default_folder_follows_systemd_or_the_first_address(site):
    def put_under(*flags, **variables):
        client = Program(site.blasd.runtime, BLASD_SERVER=site.socket, **variables)
        with Daemon(client, *flags):
            assert client.json("ls")["buffers"] == []
            client.ok("put", "t", "x.npy")

    put_under("--listen", site.socket, STATE_DIRECTORY=f"{Path.cwd()}/unit:/elsewhere")
    assert len(list(Path("unit/buffers").glob("*.current"))) == 1
    for first in (site.socket, f"unix:{site.blasd.runtime}/other.sock"):
        addresses = ",".join(dict.fromkeys([first, site.socket]))
        put_under("--listen", addresses, HOME=str(Path.cwd()), XDG_STATE_HOME="")
    assert len(list(Path(".local/state/blasd").glob("*/buffers/*.current"))) == 2


def test_data_none_stores_nothing(site):
    with site.serve("--data", "none"):
        site.blasd.ok("put", "t", "x.npy")
        site.blasd.refuses("save", "t", saying=["memory only", "--data"])
    assert site.events()["named buffers end with the daemon"]["named_buffers"] == 1
    assert not (site.blasd.runtime / "state").exists()
    assert not Path("none").exists()


def test_named_buffers_outlast_a_device_fault(site, large):
    """On a GPU the fault is a real one."""
    blasd = site.blasd
    with breakable(site) as daemon:
        for name in ("saved", "unsaved"):
            blasd.ok("put", name, "large.npy")
        double(blasd, "saved")
        blasd.ok("save", "saved")
        fill_the_disk(daemon)  # So that no background save comes first.
        double(blasd, "unsaved")
        daemon.tell("fault")
        assert daemon.status() == 2
    with breakable(site):
        assert set(content(blasd, "saved")) == {2}
        blasd.refuses("nrm2", "@unsaved", saying=["DATA_LOSS"])
        blasd.ok("recover", "unsaved")
        assert set(content(blasd, "unsaved")) == {1}


def test_a_job_that_never_ends_costs_no_other_buffer_its_save(site, large):
    blasd = site.blasd
    with breakable(site, drain_timeout="0.1s") as daemon:
        for name in ("hung", "other"):
            blasd.ok("put", name, "large.npy")
        fill_the_disk(daemon)
        double(blasd, "other")
        daemon.tell("hold")
        with blasd.start("scal", "@hung", "--alpha", 2, "-o", "@hung") as client:
            wait_until(lambda: site.metrics()["blasd_running_jobs"] == 1)
            fill_the_disk(daemon, resource.RLIM_INFINITY)
            daemon.process.terminate()
            assert daemon.status() == 0
            client.kill()
    with breakable(site):
        assert set(content(blasd, "other")) == {2}
