"""What the first screen, each site's page and the terminal say, against results.json."""

import copy
import re
import textwrap

import pytest

import fedfair
from fedfair.report.results.study import StudyResults
from fedfair.report.terminal import results_text
from tests.report.edits import as_deployed, best_run, drawn, plain, with_private_arm
from tests.samples import applicants, federated, transactions

RUNS = {
    "fair": (14_000, {"fpr": 0.45}),
    "unfair": (5000, {"fpr": 0.2, "fairness": "none", "group": ["age>=50", "sex"]}),
    "unsure": (4000, {}),
    "tiny": (300, {}),
}
SETTLED = ["fair", "unfair", "unsure"]
NUMBER = r"(?<![\w=<>.,-])[+-]?\d(?:[\d,.]*\d)?%?"


@pytest.fixture(scope="module")
def studies():
    roles = {"label": "fraud", "group": "sex", "arms": "adapted", "clients": 2}
    return {
        name: fedfair.simulate(applicants(rows), **roles | options).results()
        for name, (rows, options) in RUNS.items()
    }


@pytest.fixture
def fair(studies):
    return copy.deepcopy(studies["fair"])


@pytest.fixture
def read(tmp_path):
    def read(results):
        """The first screen, each site's page and the rest, as text."""
        page = drawn(results, tmp_path)
        assert not re.search(r"\b(nan|inf|None\b(?! yet))\b", plain(page))
        first, rest = page.partition("</header>")[2].split("<nav")
        sites, details = rest.split('<div class="details">')
        return (
            plain(first),
            [plain(f"<{one}") for one in sites.split('<section class="page"')[1:]],
            plain(details),
        )

    return read


def terminal(results):
    return results_text(StudyResults(**results))


def share(figures, rate):
    low, high = figures[f"{rate}_interval"]
    return f"{figures[rate]:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def ratio(judged):
    return "{:.2f} ({:.2f} to {:.2f})".format(judged["ratio"], *judged["interval"])


def counted(shares, positives):
    """An end that is not 0 never reads as 0."""
    rows = [round(one * positives) or (one > 0) - (one < 0) for one in shares]
    return [f"{one:+,}" if one else "0" for one in rows]


def verdict_words(frozen, groupings, verdict):
    spec, judged = next(one for one in groupings.items() if one[1]["verdict"] == verdict)
    (low, least), (high, most) = sorted(
        (group["fpr"], name) for name, group in frozen["groupings"][spec]["groups"].items()
    )
    return {
        "fair": f"Fair By {' and '.join(groupings)}, honest customers are wrongly flagged about "
        "equally often",
        "unfair": f"Unfair by {spec} By {spec}, {high:.1%} of honest customers are wrongly flagged "
        f"in {most}, against {low:.1%} in {least}. Do not serve it as it is.",
        "unsure": f"Unsure These rows cannot show whether it is fair by {spec}. About "
        f"{judged['more_rows'] or 0:,} more test rows would settle it.",
    }[verdict]


def served_words(frozen, groupings):
    yield (
        f"{share(frozen, 'tpr')} frauds caught "
        f"{frozen['true_positives']:,} of {frozen['positives']:,}"
    )
    yield (
        f"{share(frozen, 'fpr')} honest customers wrongly flagged "
        f"{frozen['false_positives']:,} of {frozen['negatives']:,}"
    )
    for spec, judged in groupings.items():
        rates = sorted((g["fpr"], name) for name, g in frozen["groupings"][spec]["groups"].items())
        ends = " ".join(f"{rate:.1%} in {name}" for rate, name in rates[::-1])
        yield f"{spec} {judged['verdict']} {ends} {ratio(judged)}"


@pytest.mark.parametrize("name", SETTLED)
def test_the_first_screen_is_the_saved_model_and_has_no_other_figure(studies, read, name):
    results = studies[name]
    recommended, frozen = results["recommended"], best_run(results)["test"]["frozen"]
    assert recommended["verdict"] == name
    expected = [verdict_words(frozen, recommended["groupings"], name)]
    expected += served_words(frozen, recommended["groupings"])
    for site in results["sites"]:
        own, positives = site["adapted"]["frozen"], site["adapted"]["positives"]
        low, high = counted(site["gain_interval"], positives)
        gain = f"{round(site['gain'] * positives):+}".replace("+0", "0")
        expected += [
            f"{site['name']} {site['verdict']} ",
            f"{gain} ({low} to {high}) of {positives} {own['tpr']:.1%} {own['fpr']:.1%}",
        ]
    gains = [round(site["gain"] * site["adapted"]["positives"]) for site in results["sites"]]
    expected += [
        f"In all, the sites catch {abs(sum(gains))} {'fewer' if sum(gains) < 0 else 'more'}"
    ]
    expected += re.findall(r"than alone\. Chance allows \S+ to [+-]?\d+", read(results)[0])
    if price := results["price"]:
        before, after = (run["test"] for run in results["runs"][:2])
        wrong = [test["groupings"]["sex"]["groups"] for test in (before, after)]
        moved = {
            sex: wrong[1][sex]["false_positives"] - wrong[0][sex]["false_positives"] for sex in "FM"
        }
        missed = before["true_positives"] - after["true_positives"]
        expected += [
            f"{abs(missed)} {'fewer' if missed < 0 else 'more'} fraud",
            f"missed, of {frozen['positives']}",
            f"false alarms: {-moved['M']} fewer in M, {moved['F']} more in F.",
            f"goes from {before['frozen']['fpr_ratio']:.2f} to {frozen['fpr_ratio']:.2f}.",
            "Chance allows {} to {} missed".format(
                *counted(price["cost_interval"], frozen["positives"])
            ),
        ]
        if extra := round(price["extra_fpr"] * frozen["negatives"]):
            expected += [f"wrongly flag {abs(extra)} {'fewer' if extra < 0 else 'more'} honest"]
    else:
        expected += ["Not measured No model was trained with a fairness method"]
    first = read(results)[0]
    assert [words for words in expected if words not in first] == []
    fixed = {"0.8", "1", f"{results['options']['fpr']:.0%}"}
    assert set(re.findall(NUMBER, first)) <= {*re.findall(NUMBER, " ".join(expected)), *fixed}
    assert "one table dealt at random" in first
    assert not re.search("xgboost|reweight|federated|round|TPR|AUC", first)


@pytest.mark.parametrize("name", SETTLED)
def test_each_sites_page_is_about_its_own_rows(studies, read, name):
    for site, page in zip(studies[name]["sites"], read(studies[name])[1], strict=True):
        own, positives = site["adapted"]["frozen"], site["adapted"]["positives"]
        alerts, gain = (
            own["true_positives"] + own["false_positives"],
            round(site["gain"] * positives),
        )
        by = "by sex " * (name == "unfair")
        change = f"{abs(gain)} {'more' if gain > 0 else 'fewer'} than" if gain else "as many as"
        expected = [
            f"Report for {site['name']} on its own {own['rows']:,} test rows",
            f"Verdict on its own model {site['verdict'].capitalize()}",
            *served_words(own, site["groupings"]),
            f"{share(own, 'precision')} precision {own['true_positives']} of {alerts} alerts",
            f"{share(own, 'selection_rate')} alert rate {alerts} of {own['rows']:,} rows",
            f"Of its {positives} frauds, its own model catches {change} one trained alone",
            "Chance allows {} to {}.".format(*counted(site["gain_interval"], positives)),
            f"shared {site['shared_verdict']} {by}{share(site['shared']['frozen'], 'tpr')}",
            f"would wrongly flag {site['fpr_at_shared_threshold']:.1%} here",
            "None yet" if site["verdict"] == "unfair" else f"It is in the folder {site['path']}.",
        ]
        for group, checks in site["calibration"]["groupings"]["sex"].items():
            check, rates = checks["all"], own["groupings"]["sex"]["groups"][group]
            expected += [
                f"{group} {check['scores']} {check['expected']:.0f} {rates['positives']} (",
                f"{share(rates, 'precision')} {share(rates, 'selection_rate')} {rates['rows']:,}",
            ]
            if check["scores"] != "within chance":
                expected += [
                    f"{check['scores']} in {group} ({check['expected']:.0f} frauds expected"
                ]
        assert [words for words in expected if words not in page] == []


@pytest.mark.parametrize("name", RUNS)
def test_the_terminal_says_the_same_in_one_screen(studies, read, name):
    results = with_private_arm(studies[name])
    shown, first = terminal(results), read(results)[0]
    asides = {"0.8", "1", "7.4", "1,000,000"}
    assert set(re.findall(NUMBER, first)) - asides == set(re.findall(NUMBER, shown)) - asides
    headline = {
        "fair": "Fair.",
        "unfair": "UNFAIR by sex.",
        "unsure": "Unsure.",
        "tiny": "Too little data.",
    }
    assert f"Verdict on the shared model: {headline[name]}" in shown
    assert sum(len(textwrap.wrap(line, 100)) or 1 for line in shown.splitlines()) <= 28


@pytest.mark.parametrize("name", SETTLED)
def test_the_saved_model_has_one_ratio(studies, read, name):
    results = studies[name]
    lowest = min(results["recommended"]["groupings"].values(), key=lambda one: one["ratio"])
    (row,) = re.findall(
        r"\(the shared model\) xgboost [\w ]+ [\d.]+% \(.*?\) (.*?\))", read(results)[2]
    )
    assert row == ratio(lowest)


def test_with_too_little_data_nothing_else_is_claimed(studies, read):
    results = with_private_arm(studies["tiny"])
    first, sites, details = read(results)
    few = (
        "Too little data The test rows hold {} frauds, and it takes {} to say how well a model "
        "works. Bring more rows."
    )
    assert first.endswith(few.format(results["data"]["parts"]["test"]["positives"], 100))
    for site, page in zip(results["sites"], sites, strict=True):
        assert few.format(site["adapted"]["positives"], 30) in page and "%" not in page
        assert "Which model to serve None yet Even all the sites' test rows" in page
    results["sites"][0]["alone"] = None
    assert "Join? Join It has too few rows to train a model alone." in read(results)[1][0]
    assert "chosen" not in details


def test_few_frauds_do_not_hide_that_a_model_is_unfair(studies, read):
    results = copy.deepcopy(studies["unfair"])
    results["data"]["parts"]["test"]["positives"] = 12
    first = read(results)[0]
    assert "Unfair by sex. Too little data for more" in first and "caught" not in first


def test_an_unfair_grouping_comes_first_and_is_in_the_headline_even_if_only_watched(studies, read):
    results = copy.deepcopy(studies["unfair"])
    first = read(results)[0]
    assert first.index("sex unfair") < first.index("age>=50 ")
    results["options"] |= {"group": ["age>=50"], "watch": ["sex"]}
    best_run(results)["test"]["frozen"]["groupings"]["age>=50"]["fpr_ratio_interval"] = [0.85, 1]
    first = read(results)[0]
    assert "Fair by age>=50, but unfair by sex" in first and "sex (only watched) unfair" in first
    assert "but UNFAIR by sex" in terminal(results)


def test_of_many_sites_the_unfair_are_shown_and_each_has_a_page(fair, read):
    fair["sites"] = [copy.deepcopy(fair["sites"][0]) | {"name": f"bank {n}"} for n in range(20)]
    judge(fair["sites"][17], "adapted", "unfair")
    first, pages, _ = read(fair)
    assert "Fair overall, but unfair at bank 17" in first and "bank 17 unfair" in first
    assert "8 of 20 sites" in first and "Unfair in all: 1." in first and len(pages) == 20


def test_gains_within_chance_can_add_up_to_one_beyond_it(fair, read):
    def sites(count):
        site = fair["sites"][0] | {"gain": 0.06, "gain_interval": [-0.02, 0.14]}
        site["adapted"]["positives"] = 100
        return read(fair | {"sites": [site] * count})[0]

    # Four independent errors of 8 make one of 16.
    assert "24 more frauds than alone. Chance allows +8 to +40, so together they gain" in sites(4)
    assert "Chance allows 0 to +24, so there may be no gain." in sites(2)
    assert "In all" not in sites(1)


def judge(site, model, verdict, spec="sex"):
    interval = {"fair": [0.85, 1], "unsure": [0.7, 1], "unfair": [0.4, 0.6]}[verdict]
    site[model]["frozen"]["groupings"][spec] |= {
        "fpr_ratio": interval[0] + 0.1,
        "fpr_ratio_interval": interval,
    }


@pytest.mark.parametrize(
    ("gain", "alone", "own", "shared", "join", "serve"),
    [
        ([0.001, 0.1], "fair", "fair", "fair", "Join", "Its own"),
        ([-0.05, 0.1], "fair", "unsure", "unfair", "No clear gain", "Its own, for now"),
        ([-0.02, 0.1], "fair", "fair", "unfair", "Likely gain", "Its own"),
        ([-0.1, 0.02], "fair", "fair", "fair", "Likely loss", "Its own"),
        ([-0.1, -0.001], "fair", "fair", "fair", "Better alone", "Its own, for now"),
        ([-0.1, -0.01], "unfair", "fair", "fair", "Join", "Its own"),
        ([-0.1, -0.01], "unfair", "unsure", "fair", "No clear gain", "Its own, for now"),
        ([0.01, 0.1], "fair", "unfair", "fair", "Not yet", "The shared model"),
        ([0.01, 0.1], "unfair", "unfair", "unsure", "Join", "None yet"),
        (None, None, "fair", "fair", "Join", "Its own"),
    ],
)
def test_the_advice_weighs_gain_and_fairness(fair, read, gain, alone, own, shared, join, serve):
    site = fair["sites"][0]
    site |= {"gain": gain and sum(gain) / 2, "gain_interval": gain}
    site["shared"]["tpr_at_fpr"] = site["adapted"]["tpr_at_fpr"]
    site["alone"]["tpr_at_fpr"] = site["adapted"]["tpr_at_fpr"] - (site["gain"] or 0)
    judge(site, "adapted", own)
    judge(site, "shared", shared)
    judge(site, "alone", alone) if alone else site.update(alone=None)
    first, (page, _), _ = read(fair)
    assert f"site-1 {own} {join.lower()} " in first
    assert f"Join? {join} " in page and f"Which model to serve {serve} " in page
    assert ("As delivered, the shared model is unfair" in page) == (shared == "unfair")


@pytest.fixture
def settled(fair):
    """Every model is fair at every site, and all catch as many."""
    for site in fair["sites"]:
        for model in "alone", "shared", "adapted":
            judge(site, model, "fair")
            site[model]["tpr_at_fpr"] = 0.5
        site["adapted"]["tpr_interval"] = [0.45, 0.55]
    return fair


def watching(results, spec):
    """A second grouping, whose figures start as those of the first."""
    results["options"]["watch"] = [spec]
    results["data"]["groups"].append(spec)
    tests = [run["test"] for run in results["runs"]]
    tests += [site[model] for site in results["sites"] for model in ("alone", "shared", "adapted")]
    for figures in [*tests, *(test["frozen"] for test in tests)]:
        figures["groupings"][spec] = copy.deepcopy(figures["groupings"]["sex"])
    return results


def test_a_site_that_is_unfair_by_a_watched_grouping_is_named_and_serves_nothing(settled, read):
    results = watching(settled, "region")
    assert "unfair at" not in read(results)[0]
    for model in "shared", "adapted":
        judge(results["sites"][1], model, "unfair", "region")
    first, (other, page), _ = read(results)
    assert "Fair overall, but unfair at site-2" in first and "site-2 unfair by region" in first
    assert "site-2  UNFAIR by region" in terminal(results)
    assert "serve None yet On the test rows its own model is unfair by region" in page
    assert "serve Its own That" in other


def test_the_cost_of_fairness_says_which_groupings_it_prices(settled, read):
    assert "What fairness costs" in read(settled)[0]
    first = read(watching(settled, "region"))[0]
    assert "What fairness by sex costs" in first
    assert "The cost of fairness by region is not measured" in first


def test_one_unfair_own_model_is_in_the_headline(settled, read):
    judge(settled["sites"][0], "adapted", "unfair")
    judge(settled["sites"][0], "shared", "unsure")
    first, (page, _), _ = read(settled)
    assert "Fair overall, but unfair at site-1" in first
    assert "There is no model to serve yet at site-1." in first
    assert "not shown to be fair. One trained alone is." in page


def test_serving_advice_says_how_it_was_chosen_and_what_the_test_rows_show(settled, read):
    def card():
        return read(settled)[1][0].partition("Which model to serve ")[2].partition("Is a score")[0]

    site = settled["sites"][0]
    site["kept"] = "local"
    assert "on validation rows, never on the test rows" in card() and "How sure" not in card()
    site["shared"]["tpr_at_fpr"] = 0.52
    assert "the shared model catches more: 52.0% against 50.0%" in card()
    assert "may be chance" in card() and card().startswith("Its own That")
    site["shared"]["tpr_at_fpr"] = 0.6
    assert "may be chance" not in card() and card().startswith("Its own, for now")
    judge(site, "shared", "unfair")
    assert "catches more" not in card() and card().startswith("Its own That")
    judge(site, "adapted", "unsure")
    assert "one trained alone is shown to be fair, and this one is not. Audit it" in card()


@pytest.mark.parametrize(("gain", "join"), [(0.2, "Likely gain"), (0, "No clear gain")])
def test_a_small_site_gets_advice_from_what_all_the_sites_show(settled, read, gain, join):
    small, large = settled["sites"]
    small["adapted"]["positives"] = 20
    small |= {"gain": 0, "gain_interval": [-0.1, 0.1], "kept": "shared"}
    large |= {"gain": gain, "gain_interval": [gain - 0.05, gain + 0.05]}
    page = read(settled)[1][0]
    assert f"Join? {join} Its own test rows are too few" in page and "In all, the sites" in page
    assert "serve Its own, for now" in page and "%" not in page
    judge(small, "adapted", "unsure")
    judge(best_run(settled), "test", "unfair")
    assert "None yet It has only the shared model, which is unfair by sex" in read(settled)[1][0]


def test_floors_count_customers_and_not_their_rows(read):
    train, test = transactions(400, each=5), transactions(300, each=5, seed=1)
    frauds = test[test.fraud == 1]
    rows, customers = len(frauds), frauds.customer_id.nunique()
    assert 30 <= customers < 100 <= rows
    results = federated(train, test=test, arms="adapted", clients=3).results()
    first, pages, _ = read(results)
    assert f"hold {rows} frauds of {customers} customers, and it takes 100 such customers" in first
    owned = [site["adapted"]["frozen"] for site in results["sites"]]
    assert sum(own["positive_customers"] for own in owned) == customers
    assert any(own["positive_customers"] < 30 <= own["positives"] for own in owned)
    for own, page in zip(owned, pages, strict=True):
        assert ("frauds caught" in page) == (own["positive_customers"] >= 30)


def test_bars_on_the_first_screen_share_one_scale(studies, tmp_path):
    first = drawn(studies["unfair"], tmp_path).partition("<nav")[0]
    bars = re.findall(r'>([\d.]+)%<(?:(?!class="figure ">).)*?"width: ([\d.]+)%', first)
    assert len(bars) == first.count('class="bar"') == 4
    top = max(float(value) for value, _ in bars)
    for value, width in bars:
        assert float(width) == pytest.approx(100 * float(value) / top, abs=1)


def test_moving_only_the_threshold_says_nothing_on_joining():
    rows = applicants(3000)
    model = fedfair.simulate(
        rows, label="fraud", group="sex", arms="federated", fairness="none"
    ).model
    assert "Join? Not measured" in str(fedfair.adapt(model, rows, threshold_only=True))


def test_what_privacy_costs_is_in_frauds_missed(fair, read):
    positives = fair["data"]["parts"]["test"]["positives"]
    assert "What privacy costs Not measured" in read(fair)[0]
    first, _, details = read(with_private_arm(fair))
    for words in [
        f"What privacy costs {round(0.04 * positives)} more frauds missed, of {positives}",
        "as a deployment does (ε = 2)",
        "no result is more than 7.4 times as likely (barring a 1 in 1,000,000 chance)",
        "Chance allows {} to {} missed, so it may cost nothing.".format(
            *counted([-0.01, 0.09], positives)
        ),
    ]:
        assert words in first
    assert "private xgboost with reweight" in details
    assert "promises a row almost nothing" in read(with_private_arm(fair, epsilon=1e6))[0]


def test_a_private_deployment_explains_its_epsilon_and_claims_no_price(fair, read):
    results = as_deployed(with_private_arm(fair))
    results["data"]["by_customer"] = True
    (first, sites, details), frozen = read(results), results["runs"][0]["test"]["frozen"]
    assert (
        "Privacy Noise at ε = 2 Noise hides each customer" in first and "carry noise too" in first
    )
    assert f"{share(frozen, 'tpr')} frauds caught" in first and "honest cases" in first
    assert f"of {frozen['negatives']:,}" not in first and "missed" not in first
    assert "budget went to fair models alone" in first and "site's own report" in first
    assert not sites and "Training" not in details and "fedfair-server train HUB" in details


@pytest.mark.parametrize("deployed", [False, True])
@pytest.mark.parametrize("withheld", ["fpr|ratio", "tpr|auc|positives", "."])
def test_a_private_runs_figures_may_be_withheld(fair, read, withheld, deployed):
    def withhold(figures):
        for key, value in figures.items():
            if isinstance(value, dict):
                withhold(value)
            elif re.search(withheld, key) and key not in ("rows", "threshold") and is_figure(value):
                figures[key] = None

    def is_figure(value):
        return type(value[0] if value and isinstance(value, list) else value) in (int, float)

    results = with_private_arm(fair)
    for part in "test", "validation":
        withhold(results["runs"][-1][part])
    results["privacy_price"] |= {"cost": None, "cost_interval": None}
    results = as_deployed(results) if deployed else results
    first = read(results)[0]
    assert ("not enough data" if deployed else "What privacy costs Not known") in first
    assert ("Unsure" in first) == (deployed and withheld != "tpr|auc|positives")
    assert "None" not in terminal(results)


@pytest.mark.parametrize("label", ["high_income", "not_fraud"])
def test_only_a_fraud_is_called_one(fair, read, label):
    fair["data"]["label"] = label
    first, pages, _ = read(fair)
    assert "positives caught" in first and not re.search("fraud|honest", " ".join([first, *pages]))
