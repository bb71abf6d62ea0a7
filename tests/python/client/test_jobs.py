"""Futures, awaitables and streams."""

import asyncio
import concurrent.futures
import time
from contextlib import closing

import numpy as np
import pytest
from program import DEADLINE, wait_until
from rig import doubling, held, holdable, refused, serving

import blasd
from blasd._channel import Channel
from blasd.v1 import service_pb2 as rpc


def test_a_job_is_a_standard_future(client):
    x, jobs = client.upload([1.0]), []
    for _ in range(40):
        g = doubling(x)
        jobs.append(client.submit(g, {"x": g.asum(x)}))
    assert len(list(concurrent.futures.as_completed(jobs))) == 40
    assert [job.result()["x"] for job in jobs] == [2.0**k for k in range(1, 41)]
    assert not jobs[0].cancel()


def test_timeout_and_cancel(client, address):
    x = holdable(client)
    with held(x, address):
        kept, cancelled = client.submit(doubling(x)), client.submit(doubling(x))
        with pytest.raises(TimeoutError):
            kept.result(timeout=0.01)
        assert cancelled.cancel()
        assert concurrent.futures.wait([cancelled]).done == {cancelled}
    kept.result()
    with refused("CANCELLED"):
        cancelled.result()
    with pytest.raises(concurrent.futures.CancelledError):
        cancelled.result()
    assert x[0].download() == 2


def test_awaiting_leaves_the_loop_free(client, address):
    x = holdable(client)

    async def main():
        with held(x, address):
            g = doubling(x)
            job = client.submit(g, {"peak": g.amax(x)})
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(job, 0.01)
            both = asyncio.gather(job, client.submit(g, {"peak": g.amax(x)}))
        return [result["peak"] for result in await both]

    assert asyncio.run(main()) == [2, 4]


def test_closing_waits_unless_told_not_to(client, address):
    x = holdable(client)
    with blasd.connect() as other:
        job = other.submit(doubling(x))
    assert job.done()
    job.result()
    with held(x, address):
        other = blasd.connect()
        job = other.submit(doubling(x))
        other.close(wait=False)
        with pytest.raises(blasd.Error, match=r"CANCELLED|OUTCOME_UNKNOWN"):
            job.result()
    assert x[0].download() == 2


def test_threads_share_a_client(client):
    def work(k):
        return blasd.asum(np.full(1000, k, "f8"), client=client)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(64))) == [1000 * k for k in range(64)]


def test_a_stream_keeps_order(client):
    x, one, g = client.empty(1), client.upload([1.0]), blasd.Graph()
    g.axpy(1, one, x)
    outputs = {"x": g.asum(x)}
    with client.stream() as stream:
        jobs = [stream.submit(g, outputs) for _ in range(1500)]
    assert [job.result(0)["x"] for job in jobs] == list(range(1, 1501))
    time.sleep(0.6)  # Long enough for the stream to end its call.
    assert stream.submit(g, outputs).result()["x"] == 1501


@pytest.mark.parametrize("stop", [False, True])
def test_a_stream_after_a_failure(client, stop):
    x, bad = client.upload([1.0]), blasd.Graph()
    bad.scal(x, 1j)
    with client.stream(stop_on_failure=stop) as stream:
        jobs = [stream.submit(g) for g in (doubling(x), bad, doubling(x))]
    time.sleep(0.6)
    jobs.append(stream.submit(doubling(x)))
    later = "ABORTED" if stop else None
    statuses = [job.exception() and job.exception().status for job in jobs]
    assert statuses == [None, "INVALID_VALUE", later, later]
    assert x.download() == (2 if stop else 8)


def test_the_lease_is_renewed_unasked():
    with serving("--lease-timeout", "1.5") as daemon, blasd.connect(daemon.address) as client:
        x = client.upload([5.0])
        time.sleep(3)
        assert x.download() == 5


def test_a_stopping_daemon_waits_for_results_to_be_collected():
    # A bare channel, since a client's threads would collect the result at once.
    with serving() as daemon, closing(Channel(daemon.address, None)) as channel:
        lease = channel.call(rpc.CreateLeaseRequest(), rpc.CreateLeaseResponse, DEADLINE).lease_id
        graph = {"nodes": [{"op": "OPERATION_ADD", "operands": [{"constant": {"real": 2}}] * 2}]}
        graph["outputs"] = [{"name": "sum", "node": 0}]
        submit = rpc.SubmitJobRequest(lease_id=lease, job={"graph": graph})
        job = channel.call(submit, rpc.SubmitJobResponse, DEADLINE).job_id
        daemon.process.terminate()
        wait_until(lambda: "draining" in daemon.log.read_text())
        time.sleep(0.2)
        wait = rpc.WaitJobRequest(lease_id=lease, job_id=job)
        result = channel.call(wait, rpc.WaitJobResponse, DEADLINE).result
        assert [output.name for output in result.outputs] == ["sum"]
        assert daemon.process.wait(DEADLINE) == 0


def test_the_log_says_whose_lease_lapsed():
    with (
        serving("--lease-timeout", "1") as daemon,
        closing(Channel(daemon.address, None)) as channel,
    ):
        channel.call(rpc.CreateLeaseRequest(), rpc.CreateLeaseResponse, DEADLINE)
        wait_until(lambda: "lapsed" in daemon.log.read_text())
        assert 'tenant="local" leases=1' in daemon.log.read_text()
