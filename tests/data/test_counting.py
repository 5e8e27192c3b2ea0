import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fedfair.data.sites import open_site
from fedfair.federation.in_process import federate
from fedfair.federation.questions import Disclosure, Together, respond
from fedfair.federation.wire import encode
from fedfair.options import Options
from fedfair.schema import buckets
from fedfair.schema.agreement import agree_schema
from fedfair.schema.buckets import CountBuckets, float_keys, key_floats
from fedfair.schema.edges import bin_column, edges_of
from fedfair.schema.preparation import prepare
from fedfair.training import federated_study
from tests.samples import applicants

OPTIONS = Options(label="fraud", group=["sex"], fairness=["none"])
FLOATS = st.lists(st.floats(width=32, allow_infinity=False), max_size=40).map(np.float32)


def encoding(sites):
    return federate(prepare(federate(agree_schema(OPTIONS), sites).schema), sites).dataset.encoding


def transcript(site):
    """Every question of a study, with the site's reply."""
    exchange, total = federated_study(OPTIONS), None
    try:
        while True:
            question = exchange.send(total)
            reply = respond(question, site)
            yield question, reply
            total = {site.name: reply} if isinstance(question, Disclosure) else reply
    except StopIteration:
        return


@given(FLOATS)
def test_keys_keep_the_order_and_the_values(values):
    keys = float_keys(values)
    assert (keys[1:] >= keys[:-1]).all()
    assert np.array_equal(key_floats(keys, np.float32), np.sort(values[~np.isnan(values)]))


@given(FLOATS, FLOATS)
def test_bins_equal_a_binary_search(values, cuts):
    distinct = np.unique(cuts[~np.isnan(cuts)])
    bins = np.empty(len(values), np.uint8)
    bin_column(values, edges_of(distinct, np.ones(len(distinct))), bins)
    expected = np.where(np.isnan(values), 0, 1 + np.searchsorted(distinct[1:], values, "right"))
    assert np.array_equal(bins, expected)


def test_bins_are_spent_on_distinct_values():
    rng = np.random.default_rng(0)
    rows = applicants(30_000)[["fraud", "sex"]].assign(
        mostly_zero=rng.lognormal(size=30_000) * (rng.random(30_000) < 0.1),
        narrow=rng.normal(1000, 1, 30_000),
        years=rng.integers(1990, 2030, 30_000),
    )
    assert (encoding([open_site("site", rows)]).bin_counts - 1 >= [60, 60, 40]).all()


def test_categories_are_counted_over_all_sites():
    frames = [applicants(1000, seed) for seed in range(5)]
    for frame in frames:
        frame.loc[:5, "channel"] = "Señal ✓"
    frames[0].loc[100:150, "channel"] = "post"
    frames[1].loc[100:108, "channel"] = "pigeon"
    sites = [open_site(f"site {index}", frame) for index, frame in enumerate(frames)]
    (channel,) = (one for one in encoding(sites).inputs if one.categories)
    assert set(channel.categories) == {"app", "branch", "web", "post", "Señal ✓", None}


def test_a_rare_label_never_leaves_the_site_though_a_frequent_one_does():
    def is_sent(copies):
        rows = applicants(2000).assign(note=[f"note {index}" for index in range(2000)])
        rows.loc[: copies - 1, ["channel", "sex"]] = "zq"
        spelled = [
            np.any(
                (sums[..., 0, 0] > 0) & (sums[..., 0, 0] * ord("q") == sums[..., 0, 1] * ord("z"))
            )
            for _, reply in transcript(open_site("site", rows))
            if isinstance(reply, dict)
            for name, sums in reply.items()
            if "spelled" in name
        ]
        said = b"".join(encode(pair) for pair in transcript(open_site("site", rows)))
        assert b"note 1" not in said
        return any(spelled), b'"zq"' in said

    assert is_sent(9) == (False, False)
    assert is_sent(60) == (True, True)


def test_a_cell_of_few_rows_is_never_refined():
    rows = pd.concat([applicants(2000), applicants(9, seed=1).assign(amount=123456789.0)])
    refined = []
    for question, _ in transcript(open_site("site", rows)):
        for part in question.questions if isinstance(question, Together) else [question]:
            if isinstance(part, CountBuckets) and type(part.keys).__name__ == "NumberKeys":
                refined += key_floats(part.parents[1], np.float32).tolist()
    assert 1 < np.nanmax(refined) < 1e8


def test_a_large_step_is_spread_over_rounds_with_the_same_result(monkeypatch):
    sites = [open_site("site", applicants(2000))]
    usual = encoding(sites).inputs
    monkeypatch.setattr(buckets, "_MAX_BUCKETS", 2048)
    assert encoding(sites).inputs == usual
