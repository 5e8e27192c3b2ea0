"""The SuperLink's process and its gateway, over TLS on loopback."""

import http.client
import ssl

import httpx
import pytest
from flwr.app import Message

from fedfair import FedfairError
from fedfair.deployment.http import MAX_BODY_BYTES, Refused, call, inline
from fedfair.federation import flower_internals as flower
from fedfair.federation.messages import MESSAGE_TYPE, as_content, payload_of
from fedfair_client.connection import Connection
from fedfair_client.network_faults import Unreachable
from fedfair_server.grid import hub_grid
from fedfair_server.hub import Hub
from tests.deployment.folders import new_consortium, new_site


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    hub, sites = new_consortium(tmp_path_factory.mktemp("gateway"))
    hub.remove(["west"])
    with hub_grid(hub, wait=600) as grid:
        yield hub, sites, grid


def trust(hub):
    return ssl.create_default_context(cadata=hub.invite.authority)


def post(hub, path, content=b"", headers=None):
    url = f"https://{hub.invite.address}{path}"
    headers = {"content-type": flower.PROTOBUF_MEDIA_TYPE} | (headers or {})
    return httpx.post(url, content=content, headers=headers, verify=trust(hub), trust_env=False)


def signed(site):
    with Connection(site) as line:
        return line._signed()


def ask_north(grid, payload=b"question"):
    node = next(node for node, name in grid.names.items() if name == "north")
    return grid.push_messages([Message(as_content(payload), node, MESSAGE_TYPE)])


def test_every_undocumented_name_is_still_in_flower():
    for names in flower.ON_DEMAND.values():
        for name in names.split():
            assert getattr(flower, name) is not None


def test_a_site_that_restarts_gets_its_message_again_at_once(running):
    _, sites, grid = running
    pending = ask_north(grid)
    with Connection(sites[0]) as killed:
        killed.join()
        assert payload_of(killed.pull()) == b"question"
    with Connection(sites[0]) as restarted:
        restarted.join()
        again = restarted.pull()
        restarted.push(Message(as_content(payload_of(again) * 500_000), reply_to=again))
    assert [payload_of(reply) for reply in grid.pull_messages(pending)] == [b"question" * 500_000]


def test_unknown_and_removed_sites_are_refused(running):
    hub, sites, _ = running
    for site in (new_site(hub.folder.parent, hub, "stranger"), sites[2]):
        with Connection(site) as line, pytest.raises(Refused, match="not on the hub's roster"):
            line.join()


def test_a_sites_public_key_is_not_enough(running):
    hub, sites, _ = running
    key = flower.FLEET_HTTP_PUBLIC_KEY_HEADER
    borrowed = signed(sites[2]) | {key: signed(sites[0])[key]}
    response = post(hub, "/v1/fleet/activate-node", headers=borrowed)
    assert (response.status_code, "not signed by" in response.text) == (401, True)


def test_a_wrong_certificate_is_refused(running, tmp_path):
    other = Hub.create(tmp_path / "other", "127.0.0.1", running[0].invite.port)
    site = new_site(tmp_path, other, "north")
    with Connection(site) as line, pytest.raises(Refused, match="certificate"):
        line.join()


def test_a_hub_that_is_down_is_told_apart(tmp_path):
    _, sites = new_consortium(tmp_path)
    with Connection(sites[0]) as line, pytest.raises(Unreachable, match="does not answer"):
        line.join()


@pytest.mark.parametrize(
    "path",
    [
        "/v1/control/list-runs",
        "/v1/control/start-run",
        "/v1/fleet/%2e%2e/control/list-runs",
        "/v1/runtime/pull-messages",
        "/v1/fleet/register-node",
        "/v1/fleet/get-fab",
        "/docs",
    ],
)
def test_nothing_but_messages_passes_the_gateway(running, path):
    hub, sites, _ = running
    response = post(hub, path, headers=signed(sites[0]))
    assert (response.status_code, "nothing else" in response.text) == (403, True)


def test_the_loopback_port_needs_the_runs_token_and_has_no_control_api(running):
    client = running[2]._client
    assert client.base_url.host == "127.0.0.1"
    assert client.post("/v1/runtime/pull-messages").status_code == 401
    assert client.post("/v1/control/list-runs").status_code == 403


def test_a_malformed_message_is_refused(running):
    hub, sites, _ = running
    response = post(hub, "/v1/fleet/push-messages", b"\xff" * 9, signed(sites[0]))
    assert (response.status_code, "malformed" in response.text) == (400, True)


def test_a_site_sends_only_its_own_replies(running):
    _, sites, grid = running
    pending = ask_north(grid)
    with Connection(sites[0]) as north, Connection(sites[1]) as south:
        north.join()
        south.join()
        question = north.pull()
        for not_its_own in (Message(as_content(b"south's"), reply_to=question), question):
            with pytest.raises(Refused, match="one reply, its own"):
                south.push(not_its_own)
        question = north.pull()
        north.push(Message(as_content(b"north's"), reply_to=question))
    assert [payload_of(reply) for reply in grid.pull_messages(pending)] == [b"north's"]


def test_flower_itself_checks_the_nodes_key(running):
    hub, sites, grid = running
    pending = ask_north(grid)
    with Connection(sites[0]) as north:
        north.join()
        reply = Message(as_content(b""), reply_to=north.pull())
        as_another = flower.PushMessagesRequest(node=flower.Node(node_id=7), **inline([reply]))
        body = as_another.SerializeToString()
        assert post(hub, "/v1/fleet/push-messages", body, north._signed()).status_code == 401
        north.push(reply)
    assert len(list(grid.pull_messages(pending))) == 1


def test_an_oversized_message_is_refused_before_it_is_read(running):
    hub, sites, _ = running
    line = http.client.HTTPSConnection("127.0.0.1", hub.invite.port, context=trust(hub))
    headers = signed(sites[0]) | {"content-length": str(MAX_BODY_BYTES + 1)}
    line.request("POST", "/v1/fleet/push-messages", headers=headers)
    response = line.getresponse()
    assert (response.status, b"larger than the limit" in response.read()) == (413, True)
    line.close()
    undeclared = post(hub, "/v1/fleet/pull-messages", iter([bytes(4096)] * 2), signed(sites[0]))
    assert undeclared.status_code == 413


def test_endless_headers_are_cut_off(running):
    try:
        status = post(running[0], "/v1/fleet/activate-node", headers={"x": "x" * 2**21}).status_code
    except httpx.TransportError:  # The hub hung up while they were still being sent.
        status = 400
    assert status == 400


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(200, bytes(2000), "larger than"), (200, b"\xff" * 9, "malformed"), (307, b"", "307")],
)
def test_a_site_refuses_a_bad_response(status, body, cause):
    response = httpx.Response(status, stream=httpx.ByteStream(body))
    client = httpx.Client(base_url="https://hub", transport=httpx.MockTransport(lambda _: response))
    with pytest.raises(Refused, match=cause):
        call(client, "/", flower.PullMessagesRequest(), flower.PullMessagesResponse, {}, 1000)


def test_a_port_that_is_taken_is_named(running, tmp_path):
    port = running[0].invite.port
    second = Hub.create(tmp_path / "second", "127.0.0.1", port)
    with pytest.raises(FedfairError, match=f"port {port}"), hub_grid(second, wait=1):
        pass
