"""A shuffle join at TPC-H scale 1, on two one-thread Dask workers."""

from collections.abc import Iterator

from distributed import Client, LocalCluster

import colstore as cs
from bench.measure import Row, in_turns, slowdown
from bench.queries import SHAPES, check_answer, register

QUERY = f"SET hive.auto.convert.join=false; {SHAPES['Big join']}"


def rows(repeats: int) -> Iterator[Row]:
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
        cs.connect(client=client) as remote,
        cs.connect() as local,
    ):
        register(remote)
        register(local)
        contenders = {
            "workers": lambda: remote.sql(QUERY).to_table(),
            "threads": lambda: local.sql(QUERY).to_table(),
        }
        check_answer(*(run() for run in contenders.values()), "the join on Dask")
        seconds = in_turns(contenders, repeats)
    yield slowdown(
        "Shuffle join on Dask", seconds["workers"], "local threads", seconds["threads"], 2
    )
