"""Setting up a hub and its sites from the command line, and what their folders may suffer."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

import fedfair
from fedfair.deployment.invite import Invite
from fedfair.deployment.roster import Card, Roster
from fedfair_client import folder as site_folder
from fedfair_client.cli import main as client
from fedfair_client.policy import Policy
from fedfair_server import certificates
from fedfair_server.cli import main as server
from fedfair_server.hub import Hub, HubSettings
from tests.deployment.folders import edit, new_consortium, new_site

EXAMPLES = Path(__file__).parent / "examples"
HUB_FILES = ["hub.toml", "invite.toml", "roster.toml", "server.pem", "server.key"]
SITE_FILES = ["site.toml", "invite.toml", "card.toml", "policy.toml", "roster.toml"]
FILES = [f"hub/{name}" for name in HUB_FILES]
FILES += [f"north/{name}" for name in [*SITE_FILES, "identity.key", "mask.key"]]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub, sites = new_consortium(tmp_path)
    sites[0].consider(hub.roster)
    return hub


@pytest.fixture
def refused(capsys):
    def message(program, *arguments):
        assert program([*arguments]) == 1
        return capsys.readouterr().err

    return message


def status_of(file):
    folder = file.partition("/")[0]
    return (server if folder == "hub" else client), "status", folder


def test_setting_up_by_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("a,b\n1,0\n")
    invited = ["--invite", "hub/invite.toml", "--data", "rows.csv"]
    assert server(["init", "hub", "--host", "Hub.example.org", "--port", "8443"]) == 0
    assert client(["init", "site", *invited, "--name", "Crédit Nord"]) == 0
    for _ in range(2):
        assert server(["admit", "hub", "site/card.toml"]) == 0
    capsys.readouterr()
    assert server(["status", "hub"]) == 0
    shown = capsys.readouterr().out
    assert f"{Card.read(Path('site/card.toml')).fingerprint}  Crédit Nord" in shown
    assert "hub.example.org:8443" in shown
    keys = list(tmp_path.glob("*/*.key"))
    assert [key.stat().st_mode & 0o777 for key in keys] == [0o600] * 4
    assert all("PRIVATE" not in file.read_text() for file in tmp_path.glob("*/*.toml"))
    assert server(["remove", "hub", "Crédit Nord"]) == 0
    assert Hub("hub").roster.names == []


@pytest.mark.parametrize(
    ("host", "listen"),
    [("localhost", "127.0.0.1"), ("::1", "::1"), ("hub.example.org", "0.0.0.0")],
)
def test_a_loopback_hub_listens_on_loopback_alone(tmp_path, host, listen):
    assert Hub.create(tmp_path / "hub", host, 8443).settings.listen == listen


def test_bad_set_up_is_refused_and_changes_nothing(hub, tmp_path, refused):
    new = ["init", "new", "--invite", "hub/invite.toml", "--name"]
    assert "already exists" in refused(server, "init", "hub", "--host", "a", "--port", "1")
    assert "host name" in refused(server, "init", "new", "--host", "https://a", "--port", "1")
    assert "port" in refused(server, "init", "new", "--host", "a", "--port", "70000")
    assert "none.csv does not exist" in refused(client, *new, "east", "--data", "none.csv")
    assert "printable" in refused(client, *new, "a\x1b[2J", "--data", "north.csv")
    assert "not a hub" in refused(server, "status", "north")
    assert "not a site" in refused(client, "run", "hub")
    assert "Admitted: north, south, west" in refused(server, "remove", "hub", "north", "east")
    assert not Path("new").exists()

    new_site(tmp_path, hub, "east")
    new_site(tmp_path, Hub.create("other", "a", 1), "lost")
    (tmp_path / "again").mkdir()
    new_site(tmp_path / "again", hub, "NORTH")
    admit = [server, "admit", "hub", "east/card.toml"]
    assert "another hub's invite" in refused(*admit, "lost/card.toml")
    assert "already has the name" in refused(*admit, "again/NORTH/card.toml")
    with hub.alone():
        assert "Another fedfair program is using hub" in refused(*admit)
    edit(Path("east/card.toml"), '"east"', '"least"')
    assert "signature" in refused(*admit)
    assert Hub("hub").roster == hub.roster


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("keep", [0, 25])
def test_a_damaged_file_is_named(hub, refused, file, keep):
    Path(file).write_bytes(Path(file).read_bytes()[:keep] + b"\xff" * bool(keep))
    assert f"{file} is damaged" in refused(*status_of(file))


@pytest.mark.parametrize("file", [file for file in FILES if file.endswith(".toml")])
def test_a_newer_file_is_named(hub, refused, file):
    edit(Path(file), "format = 1", "format = 2\nnovelty = true")
    assert f"{file} has format 2, and this fedfair reads" in refused(*status_of(file))


def test_a_misspelt_policy_is_not_ignored(hub, refused):
    edit(Path("north/policy.toml"), "withhold =", "withold =")
    assert "withold" in refused(client, "run", "north")


def test_keys_must_be_the_sites_own_and_private(hub, refused):
    shutil.copy("south/mask.key", "north/mask.key")
    assert "does not belong to this folder's keys" in refused(client, "status", "north")
    Path("south/identity.key").chmod(0o644)
    assert "chmod 600" in refused(client, "status", "south")


def test_an_expired_certificate_is_renewed_without_a_new_invite(hub, refused):
    certificates.issue(hub.folder, hub.invite.authority, hub.invite.host, days=0)
    assert "fedfair-server renew" in refused(server, "train", "hub", "--out", "out")
    assert server(["renew", "hub"]) == 0
    assert (hub.expiry() - datetime.now(UTC)).days > 390
    assert Hub("hub").invite == hub.invite


def test_a_site_checks_its_own_file_and_its_way_to_the_hub(hub, capsys, refused):
    rows = fedfair.generate(3000)
    new_site(Path(), hub, "east", rows)
    assert client(["check", "east", "--offline"]) == 0
    expected = str(fedfair.check("east.csv"))
    assert expected[expected.index("label") :] in capsys.readouterr().out
    assert "does not answer" in refused(client, "check", "east")
    rows.assign(fraud_bool=["Jane", "Roe"] * 1500).to_csv("east.csv", index=False)
    assert "Jane" in refused(client, "check", "east", "--offline")


def test_the_saved_examples_still_open():
    invite, roster = Invite.read(EXAMPLES / "invite.toml"), Roster.read(EXAMPLES / "roster.toml")
    card = Card.read(EXAMPLES / "card.toml")
    assert (invite.address, card.hub) == ("hub.example.org:8443", invite.fingerprint)
    assert (roster.names, roster.cards[0]) == (["north", "south", "west"], card)
    assert roster.fingerprint == "82a3-fe98-1a41-84fe-6f91-a17d-500a-fdd1"
    assert HubSettings.read(EXAMPLES / "hub.toml").port == 8443
    assert site_folder.SiteSettings.read(EXAMPLES / "site.toml").data == "applications.csv"
    assert Policy.read(EXAMPLES / "policy.toml") == Policy()
