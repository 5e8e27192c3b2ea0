"""What must never leave a site, whatever its file holds."""

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError, Options
from fedfair.data.sites import open_site
from fedfair.federation.questions import alone, ask, relayed
from fedfair.federation.wire import encode
from fedfair.schema.buckets import CountBuckets
from fedfair.schema.identifiers import CountRemainders
from fedfair.training import federated_study
from fedfair_client.folder import SiteFolder
from tests.deployment.folders import edit, new_consortium, run
from tests.samples import applicants, federated, transactions

OPTIONS = Options(label="fraud", group=("sex",), fairness=("none",))
FRAMES = [applicants(1500, seed) for seed in range(3)]


def recorded(exchange, seen):
    def carry(question):
        total = yield from ask(question)
        seen.append((question, total))
        return total

    return relayed(exchange, carry)


def trained(hub, sites, options=OPTIONS):
    """The study, and all the bytes that the coordinator and the other sites come to hold."""
    seen, sites = [], [SiteFolder(site.path) for site in sites]
    study = run(hub, sites, recorded(federated_study(options, report=False), seen), options=options)
    held = [*map(encode, seen), *study.model.files().values(), str(study.results()).encode()]
    return study, b"".join(held).lower()


PLANTED = {
    "a": lambda n: f"{['Maria', 'John', 'Wei', 'Fatima'][n % 4]} Zzyzx{'abcdefghij'[n // 4 % 10]}",
    "b": lambda n: f"zzyzx{n}@example.org",
    "c": lambda n: f"DE44 5001 0517 9876 5{n:03} 31",
    "d": lambda n: f"4111 9876 5{n:03} 1111",
    "e": lambda n: f"+49 151 98765{n:03}",
    "f": lambda n: f"10.98.76.{n % 30}",
    "g": lambda n: f"0171987650{n:02}",
    "h": lambda n: f"POS {['4111119876500006', '4111119876500014'][n % 2]} shop",
    "i": lambda n: f"Mrs Zzyzx{'abcdefghij'[n % 10]}",
}


def test_nothing_that_names_a_person_leaves_even_if_many_customers_share_it(tmp_path):
    frames = [transactions(400, 5, seed) for seed in range(3)]
    for frame in frames:
        for name, spell in PLANTED.items():
            frame[name] = (frame.customer_id % 40).map(spell)
        frame.loc[frame.customer_id % 8 == 0, "channel"] = "zzyzx@example.org"
    hub, sites = new_consortium(tmp_path, frames)
    study, held = trained(hub, sites)
    assert b"branch" in held
    assert not any(mark in held for mark in (b"zzyzx", b"9876 5", b"98765", b"10.98.76"))
    assert {*PLANTED, "customer_id"} <= study.data["left_out"].keys()
    for option in {"keep": ("b",)}, {"group": ("a",)}, {"category": ("a",)}, {"customer": "none"}:
        with pytest.raises(FedfairError, match=r"set aside|Only a site"):
            trained(hub, sites, OPTIONS.but(**option))


def test_a_file_with_no_header_is_not_described(tmp_path):
    hub, sites = new_consortium(tmp_path, FRAMES)
    rows = FRAMES[0].assign(who="Zzyzx Person", iban="DE44500105175407324931")
    rows.to_csv(tmp_path / "north.csv", index=False, header=False)
    with pytest.raises(FedfairError, match=r"^north: .*header") as refused:
        trained(hub, sites)
    told = str(refused.value) + (sites[0].path / "audit.jsonl").read_text()
    assert "Zzyzx" not in told and "DE44" not in told and "south:" not in told


def test_a_withheld_column_is_never_named_stops_nothing_and_may_be_the_customer(tmp_path):
    frames = [transactions(400, 5, seed) for seed in range(3)]
    frames[0]["secret"] = ["ask", *range(len(frames[0]) - 1)]
    hub, sites = new_consortium(tmp_path, frames)
    for site, withheld in zip(
        sites, ['"secret", "customer_id"', *['"customer_id"'] * 2], strict=True
    ):
        edit(site.path / "policy.toml", "withhold = []", f"withhold = [{withheld}]")
    study, held = trained(hub, sites)
    assert b"secret" not in held and b"customer_id" not in held
    simulated = federated([frame.drop(columns="secret", errors="ignore") for frame in frames])
    assert study.runs[0].test == simulated.runs[0].test


def test_a_site_renames_its_columns_and_values_in_its_own_settings(tmp_path):
    odd = FRAMES[2].replace({"sex": {"F": "w"}, "fraud": {0: "ok", 1: "Betrug"}})
    hub, sites = new_consortium(
        tmp_path, [*FRAMES[:2], odd.rename(columns={"fraud": "Fall", "age": "Alter"})]
    )
    with (sites[2].path / "site.toml").open("a") as settings:
        settings.write(
            '[rename]\nFall = "fraud"\nAlter = "age"\n'
            '[values]\nsex = { w = "F" }\nFall = { ok = 0, Betrug = 1 }\n'
        )
    assert trained(hub, sites)[0].runs[0].test == federated(FRAMES).runs[0].test


def test_one_sites_test_file_is_mixed_with_the_others_rows(tmp_path):
    hub, sites = new_consortium(tmp_path, FRAMES)
    applicants(200, seed=9).to_csv(tmp_path / "north" / "test.csv", index=False)
    edit(sites[0].path / "site.toml", "format = 1", 'format = 1\ntest = "test.csv"')
    assert trained(hub, sites)[0].runs[0].test["rows"] == pytest.approx(200 + 3000 / 5, abs=60)


def test_what_one_site_alone_holds_is_not_totalled(tmp_path):
    frames = [frame.assign(month=frame.index % 4) for frame in FRAMES]
    frames[0] = frames[0].assign(
        month=4 + frames[0].index % 2, own=frames[0].risk, race=frames[0].sex
    )
    hub, sites = new_consortium(tmp_path, frames)
    for site in sites:
        edit(site.path / "policy.toml", '# groups = ["sex", "age"]', 'groups = ["sex", "race"]')
    assert (
        trained(hub, sites, OPTIONS.but(drop=("month",)))[0].data["left_out"]["own"]
        == "at one site only"
    )
    with pytest.raises(FedfairError, match="only one site fills 'race'"):
        trained(hub, sites, OPTIONS.but(group=("race",)))
    with pytest.raises(FedfairError, match="Fewer than two sites have 10 test rows"):
        trained(hub, sites, OPTIONS.but(time="month"))


def test_remainders_list_no_value_without_the_sites_secret():
    site = open_site("site", pd.DataFrame({"children": [0] * 50 + [7]}))
    question, places = CountRemainders(columns=({"name": "children", "kind": "number"},)), set()
    for site.secret in b"a", b"b", b"c":
        counts = alone(ask(question), site)["counts"][0]
        assert sorted(counts[counts > 0]) == [1, 50]
        places.add(int(np.argmax(counts == 1)))
    assert len(places) == 3


def test_no_edge_is_a_value_that_few_rows_have():
    rng, rows = np.random.default_rng(0), applicants(3000)
    rows["salary"] = rng.integers(900, 9000, len(rows))
    rows["claims"] = np.where(
        rows.index < 25, 100 + 37 * rows.index, rng.integers(3, size=len(rows))
    )
    model = federated(rows).model
    for name, edges in zip(model.features, model.encoding.edges, strict=True):
        if name != "channel":
            holders = (rows[name].to_numpy(np.float32)[:, None] == edges).sum(axis=0)
            assert ((holders == 0) | (holders >= 10)).all() and (edges < np.inf).sum() > 2


def test_an_audit_across_sites_is_exact_and_its_threshold_is_nobodys_score(monkeypatch):
    asked, answer = [], CountBuckets.answer
    monkeypatch.setattr(CountBuckets, "answer", lambda q, site: asked.append(q) or answer(q, site))
    given = {"label": "fraud", "score": "risk", "group": "age>=50"}
    across = fedfair.audit(FRAMES, **given)["models"]["risk"]
    assert min(question.free_bits for question in asked) >= 24
    pooled = fedfair.audit(rows := pd.concat(FRAMES), **given)["models"]["risk"]
    assert across["overall"]["false_positives"] == pooled["overall"]["false_positives"]
    assert across["overall"]["true_positives"] == pooled["overall"]["true_positives"]
    assert pooled["threshold"] in set(rows.risk) and across["threshold"] not in set(rows.risk)
