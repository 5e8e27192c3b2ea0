import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from flwr.app import ArrayRecord
from flwr.serverapp.strategy import Result

from fedfair import FedfairError, Site, SumStrategy, client_app
from fedfair.data.table import Table
from fedfair.federation.in_process import InProcessGrid, federate
from fedfair.federation.questions import Question, ask, counted, to_fixed_point, together
from fedfair.federation.wire import decode, encode


class SumColumn(Question):
    name: str

    def answer(self, site):
        return {"sum": np.array([site.table.numbers(self.name).sum()], np.int64)}


def column_sum(name, times=1):
    for _ in range(times):
        total = yield from ask(SumColumn(name=name))
    return int(total["sum"][0])


def site(name, **columns):
    return Site(name, Table(pd.DataFrame(columns)))


SITES = [site("north", a=[1, 2], b=[10, 20]), site("south", a=[4], b=[40])]


def test_exchanges_share_rounds():
    both = together(column_sum("a", times=3), column_sum("b"))
    assert federate(counted(both), SITES) == ([7, 70], 3)


@pytest.fixture
def grid():
    return InProcessGrid(client_app(lambda context: SITES[context.node_id - 5]), [5, 6])


@pytest.mark.parametrize("rounds", [2, 3])
def test_flowers_own_start_gives_flowers_result_with_the_outcome(grid, rounds):
    result = SumStrategy(column_sum("a", times=rounds)).start(grid, ArrayRecord())
    assert isinstance(result, Result) and result.outcome == 7
    metrics = {number: dict(one) for number, one in result.train_metrics_clientapp.items()}
    assert metrics == {number + 1: {"num-sites": 2} for number in range(rounds)}
    assert "Outcome:\n7" in str(result)


def test_too_few_rounds_for_flowers_own_start_are_an_error_and_not_lost(grid):
    strategy = SumStrategy(counted(column_sum("a", times=4)))
    with pytest.raises(FedfairError, match=r"not finished after 3 rounds.*strategy\.run"):
        strategy.start(grid=grid, initial_arrays=ArrayRecord())
    assert strategy.run(grid) == (7, 4)


def test_a_failing_site_is_named_and_stops_the_run():
    with pytest.raises(FedfairError, match="west: There is no column 'a'"):
        federate(column_sum("a"), [*SITES, site("west", c=[1])])


def test_a_silent_site_is_named_and_stops_the_run():
    class Lossy(InProcessGrid):
        def pull_messages(self, message_ids):
            return super().pull_messages([one for one in message_ids if one == "0"])

    grid = Lossy(client_app(lambda context: SITES[0]), [5, 6])
    with pytest.raises(FedfairError, match="south: no reply"):
        SumStrategy(column_sum("a"), {5: "north", 6: "south"}).run(grid, timeout=0.05)


def test_a_deployed_site_keeps_its_cells_out_of_faults():
    leaky = site("west", a=["1", "Jane Roe"])
    with pytest.raises(FedfairError, match="Jane Roe"):
        federate(column_sum("a"), [leaky])
    with pytest.raises(FedfairError, match="holds text") as refusal:
        SumStrategy(column_sum("a")).run(InProcessGrid(client_app(lambda _: leaky), [5]))
    assert "Jane" not in str(refusal.value)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (1e30, "too large")])
def test_fixed_point_refuses_what_it_cannot_hold(value, cause):
    with pytest.raises(FedfairError, match=cause):
        to_fixed_point(np.array([value]), 2.0**20, "An update")


def test_a_reply_is_freed_as_soon_as_it_is_encoded():
    sums = np.zeros(10, np.int64)
    alive = weakref.ref(sums)
    gc.disable()
    try:
        assert decode(encode({"sums": sums}))["sums"].shape == (10,)
        del sums
        assert alive() is None
    finally:
        gc.enable()
