"""What leaves a site: masks, the roster, the policy and the audit log, without a network."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError, Options
from fedfair.deployment.keys import SiteKeys
from fedfair.deployment.masks import Introduce, Masked, Masker, Unmasked
from fedfair.deployment.roster import Roster
from fedfair.federation.questions import Question, Together, ask, collect, together
from fedfair.federation.wire import decode, encode
from fedfair.options.training import DataOptions
from fedfair.schema.agreement import agree_schema
from fedfair.schema.description import Describe
from fedfair.schema.holdout import CountLabels
from fedfair.schema.labels import Label
from fedfair.training import federated_study
from fedfair_client import partner as partner_module
from fedfair_client.partner import Partner
from fedfair_server.journal import rounds_in
from tests.deployment.folders import (
    NAMES,
    Histogram,
    edit,
    gathered,
    histograms,
    is_uniform,
    log_of,
    new_consortium,
    new_site,
    run,
)

POOLED = [[6, 6, 6, 6, 3, 3, 3, 3]]


def session_of(hub, sites):
    with gathered(hub, sites) as consortium:
        return consortium.session


def sent(site, session, question, nonce="0"):
    masked = Masked(session=session, nonce=nonce, question=question)
    return decode(Partner(site).reply(encode(masked)))["counts"]


def plain(bins, rows=12):
    return np.bincount(np.arange(rows) % bins, minlength=bins)


@pytest.mark.parametrize("restarting", [False, True])
def test_masks_cancel_in_the_total(consortium, restarting):
    assert run(*consortium, restarting=restarting) == POOLED


def test_what_one_or_two_sites_send_is_uniform_noise(consortium, monkeypatch):
    hub, sites = consortium
    session, question = session_of(hub, sites), Histogram(bins=50_000)
    replies = [sent(site, session, question) for site in sites]
    assert all(is_uniform(reply) for reply in [*replies, replies[0] + replies[1]])
    np.testing.assert_array_equal(sum(replies), 3 * plain(50_000))

    monkeypatch.setattr(Masker, "mask", lambda self, question, sums: sums)
    assert not is_uniform(sent(sites[0], session, question))


def test_masks_that_do_not_cancel_stop_the_run_and_reach_no_journal(consortium, monkeypatch):
    hub, sites = consortium
    mask = Masker.mask

    def with_west_out_of_step(self, question, sums):
        return mask(self, question.but(nonce="other") if self._name == "west" else question, sums)

    monkeypatch.setattr(Masker, "mask", with_west_out_of_step)
    with pytest.raises(FedfairError, match="did not cancel"):
        run(hub, sites)
    assert rounds_in(hub.journal_path("train")) == 0


def test_no_mask_covers_two_answers_even_if_the_nonce_is_reused(consortium, tmp_path):
    hub, sites = consortium
    north, session = sites[0], session_of(hub, sites)
    masks = [
        sent(north, session, Histogram()) - plain(8),
        sent(north, session, Histogram(), nonce="1") - plain(8),
        sent(north, session, Histogram(bins=9)) - plain(9),
        sent(north, session, Histogram(column="AMOUNT")) - plain(8),
    ]
    # Each reply came from a restarted site. Asked the same again, it can only repeat itself.
    np.testing.assert_array_equal(sent(north, session, Histogram()) - plain(8), masks[0])

    with north.files[0].open("a") as data:
        data.write("12,32,1\n")
    with pytest.raises(FedfairError, match="changed after this run began"):
        sent(north, session, Histogram())
    masks.append(sent(north, session_of(hub, sites), Histogram()) - plain(8, rows=13))

    east = new_site(tmp_path, hub, "east")
    hub.admit([east.path / "card.toml"])
    with pytest.raises(FedfairError, match="roster has changed"):
        session_of(hub, [*sites, east])
    for site in sites:
        site.accept(hub.roster.fingerprint)
    with pytest.raises(FedfairError, match="another roster"):
        sent(north, session, Histogram())
    masks.append(sent(north, session_of(hub, [*sites, east]), Histogram()) - plain(8, rows=13))

    words = np.concatenate(masks)
    assert len(set(words.tolist())) == len(words)


def test_the_sites_share_a_lasting_secret_that_the_coordinator_never_sees(consortium):
    secrets = []

    class Peek(Question):
        def answer(self, site):
            secrets.append(site.secret)
            return {}

    for _ in range(2):
        with gathered(*consortium, restarting=True) as sites:
            sites.run(ask(Peek()))
    assert (len(secrets), len(set(secrets)), len(secrets[0])) == (6, 1, 32)
    assert secrets[0].hex().encode() not in encode(sites.session)

    forged = sites.session.but(wrapped_secrets=dict.fromkeys(NAMES, "00" * 40))
    with pytest.raises(FedfairError, match="did not come from north"):
        sent(consortium[1][1], forged, Histogram())


def test_a_sum_is_never_sent_without_a_mask(consortium):
    hub, sites = consortium
    session = session_of(hub, sites)
    masked = Masked(session=session, nonce="0", question=Histogram())
    for question in (Histogram(), Together(questions=(masked,))):
        with pytest.raises(FedfairError, match="only under masks"):
            Partner(sites[0]).reply(encode(question))
    disguised = encode(Unmasked.model_construct(session=session, disclosure=Histogram()))
    with pytest.raises(FedfairError, match="malformed"):
        Partner(sites[0]).reply(disguised)


def test_a_mask_key_must_be_signed_by_its_site(consortium):
    hub, sites = consortium
    other = SiteKeys.generate().card("south", "hub").mask_key.encode()
    genuine = encode(Introduce(roster=hub.roster, options=None))
    with pytest.raises(FedfairError, match="signature"):
        Partner(sites[0]).reply(genuine.replace(sites[1].card.mask_key.encode(), other))
    assert sites[0].roster() is None


def test_a_roster_without_the_site_is_refused(consortium):
    cards = tuple(SiteKeys.generate().card(name, "hub") for name in NAMES)
    with pytest.raises(FedfairError, match="does not hold this site's card"):
        Partner(consortium[1][0]).reply(encode(Introduce(roster=Roster(cards=cards), options=None)))


def test_a_changed_roster_is_refused_until_each_operator_accepts_it(consortium, tmp_path, caplog):
    hub, sites = consortium
    run(hub, sites)
    assert hub.roster.fingerprint in caplog.text
    assert sites[0].roster() == hub.roster

    hub.remove(["west"])
    sites[2] = new_site(tmp_path, hub, "east")
    hub.admit([sites[2].path / "card.toml"])
    with pytest.raises(FedfairError, match=f"north: The roster.*{hub.roster.fingerprint}"):
        run(hub, sites)
    with pytest.raises(FedfairError, match="not the fingerprint on offer"):
        sites[0].accept(sites[0].roster().fingerprint)
    sites[0].accept(hub.roster.fingerprint)
    with pytest.raises(FedfairError, match=r"^south: The roster has changed"):
        run(hub, sites)
    sites[1].accept(hub.roster.fingerprint)
    assert run(hub, sites) == POOLED


def test_two_sites_need_the_consent_of_both(tmp_path):
    hub, sites = new_consortium(tmp_path, [None, None])
    edit(sites[0].path / "policy.toml", "min_sites = 3", "min_sites = 2")
    with pytest.raises(FedfairError, match=r"^south: Its policy asks for at least 3 sites"):
        run(hub, sites)
    edit(sites[1].path / "policy.toml", "min_sites = 3", "min_sites = 2")
    assert run(hub, sites) == [[4, 4, 4, 4, 2, 2, 2, 2]]


@pytest.mark.parametrize(
    "change", [("withhold = []", 'withhold = ["Age"]'), ('columns = "all"', 'columns = ["amount"]')]
)
def test_a_column_outside_the_policy_is_refused_and_not_named(consortium, change):
    hub, sites = consortium
    edit(sites[1].path / "policy.toml", *change)
    assert run(hub, sites) == POOLED
    with pytest.raises(FedfairError, match=r"^south: It has no column 'age'"):
        run(hub, sites, histograms(8, column="age"))
    run(hub, sites, collect(Describe(options=DataOptions())))
    assert "age" not in str(log_of(sites[1])[-1]["disclosed"])
    assert "age" in log_of(sites[0])[-1]["disclosed"]["kinds"]


def test_a_misspelt_column_to_withhold_stops_the_site(consortium, caplog):
    hub, sites = consortium
    edit(sites[1].path / "policy.toml", "withhold = []", 'withhold = ["agee"]')
    with pytest.raises(FedfairError, match=r"south: Its settings do not fit") as refusal:
        run(hub, sites)
    assert "agee" in caplog.text
    assert "agee" not in str(refusal.value)


def test_a_question_outside_the_policy_is_refused_even_among_others(consortium):
    hub, sites = consortium
    edit(sites[2].path / "policy.toml", 'questions = "all"', 'questions = ["data"]')
    allowed = CountLabels(label=Label(column="fraud"))
    assert run(hub, sites, ask(allowed))["counts"].tolist() == [0, 36, 0]
    with pytest.raises(FedfairError, match=r"^west: Its policy does not allow 'tests' questions"):
        run(hub, sites, together(ask(allowed), histograms(8)))
    assert log_of(sites[2])[-1]["questions"] == ["data.CountLabels", "tests.Histogram"]
    assert "does not allow" in log_of(sites[2])[-1]["refused"]


def test_the_documented_families_suffice_to_train_and_each_is_enforced(tmp_path):
    rows = fedfair.generate(6000)
    hub, sites = new_consortium(tmp_path, [rows[index::3] for index in range(3)])
    allowed = 'questions = ["data", "training", "trees", "evaluation"]'
    edit(sites[0].path / "policy.toml", 'questions = "all"', allowed)
    edit(sites[1].path / "policy.toml", "withhold = []", 'withhold = ["income"]')
    options = Options(fairness="none", drop="income")
    study = run(hub, sites, federated_study(options, report=False), options=options)
    assert "income" not in study.model.features
    options = options.but(model="logistic")
    with pytest.raises(FedfairError, match=r"^north: Its policy does not allow 'nets' questions"):
        run(hub, sites, federated_study(options), options=options)


def test_the_audit_log_shows_exactly_what_was_sent(consortium):
    hub, sites = consortium
    edit(sites[0].path / "policy.toml", "keep_messages = false", "keep_messages = true")
    masked = Masked(session=session_of(hub, sites), nonce="0", question=Histogram())
    reply = Partner(sites[0]).reply(encode(masked))
    *_, greeting, entry = log_of(sites[0])
    assert greeting["disclosed"]["data_tag"] == masked.session.data_tags["north"]
    assert entry["masked_sums"] == {"counts": [8], "rows": [], "masked zero": []}
    assert entry["sent"] == {"bytes": len(reply), "sha256": hashlib.sha256(reply).hexdigest()}
    assert (sites[0].path / "sent" / entry["sent"]["sha256"]).read_bytes() == reply
    assert not (sites[1].path / "sent").exists()


def test_nothing_is_sent_that_cannot_be_logged(consortium):
    hub, sites = consortium
    told = r"^north: It could not write its audit log \(Is a directory\)"
    with pytest.raises(FedfairError, match=told), gathered(hub, sites) as met:
        (sites[0].path / "audit.jsonl").unlink()
        (sites[0].path / "audit.jsonl").mkdir()
        met.run(histograms(8))


def test_malformed_questions_and_oversized_replies_are_refused(consortium, monkeypatch):
    hub, sites = consortium
    with pytest.raises(FedfairError, match="malformed"):
        Partner(sites[0]).reply(b"no question")
    assert "malformed" in log_of(sites[0])[-1]["refused"]
    monkeypatch.setattr(partner_module, "MAX_MESSAGE_BYTES", 5000)
    with pytest.raises(FedfairError, match=r"north: Its reply has .* the limit is 5,000"):
        run(hub, sites, histograms(1000))


def test_a_file_replaced_during_a_run_counts_from_the_next_run(consortium, notes):
    hub, sites = consortium
    north = Partner(sites[0])
    introduction = encode(Introduce(roster=hub.roster, options=None))
    before = north.reply(introduction)
    with pytest.raises(KeyboardInterrupt), gathered(hub, sites) as met:
        pd.DataFrame({"amount": [0]}).to_csv(sites[0].files[0], index=False)
        assert met.run(histograms(8)) == POOLED
        raise KeyboardInterrupt
    assert north.reply(introduction) != before
    assert run(hub, sites) == [[5, 4, 4, 4, 2, 2, 2, 2]]
    assert "Changed since the unfinished run: the data of north." in notes()
    assert not hub.journal_path("train").exists()


def test_one_check_lists_every_problem_by_site(tmp_path, monkeypatch):
    good = pd.DataFrame({"amount": range(40), "age": range(40), "fraud": [0, 1] * 20})
    frames = [good, good.drop(columns="age").assign(fraud=["Jane", "Roe"] * 20)]
    hub, sites = new_consortium(tmp_path, [*frames, good.assign(amount="many")])
    disclose = Describe.disclose

    def with_north_outdated(self, site):
        description = disclose(self, site)
        return description.but(version="0.0.1") if site.name == "north" else description

    monkeypatch.setattr(Describe, "disclose", with_north_outdated)
    with pytest.raises(FedfairError) as refusal:
        run(hub, sites, agree_schema(Options(label="fraud")))
    faults = str(refusal.value)
    named = [line.split(":")[0] for line in faults.splitlines()]
    assert (named, "0.0.1" in faults) == (["north", "south", "west"], True)
    assert all(part in faults for part in ["'fraud'", "'amount' holds text"])
    assert "Jane" not in faults
