"""blasd across the workers of a Dask cluster, each with its own daemon.

    x = blasd.dask.upload(dask_array)      # The blocks stay in the workers' daemons.
    blasd.dask.nrm2(x)
    unit = blasd.dask.normalize(x).to_dask()

Dask places, retries and moves the blocks. They never change, so any task can safely run again.
"""

from blasd.dask._array import Array, upload
from blasd.dask._routines import check, clip, iamax, normalize, nrm2, scal

__all__ = ["Array", "check", "clip", "iamax", "normalize", "nrm2", "scal", "upload"]
