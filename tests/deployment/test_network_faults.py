"""What keeps a site from its hub is named. Every server is a mock or a hub on loopback."""

import errno
import socket
import socketserver
import threading
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from flwr.app import Message

from fedfair.deployment.http import Refused
from fedfair.federation.messages import MESSAGE_TYPE, as_content
from fedfair_client import connection, resident
from fedfair_client.connection import Connection
from fedfair_client.folder import SiteFolder
from fedfair_client.network_faults import Unreachable
from fedfair_server import certificates
from fedfair_server.grid import hub_grid
from simulations.processes import free_port
from tests.deployment.folders import edit, new_consortium


@pytest.fixture
def site(consortium):
    return consortium[1][0]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    hub, sites = new_consortium(tmp_path_factory.mktemp("clocks"))
    with hub_grid(hub, wait=600) as grid:
        yield sites, grid


@contextmanager
def answering(reply, port=0):
    """A server that gives this reply to whatever it gets. Yields its port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1 << 16)
            self.request.sendall(reply)

    with socketserver.TCPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def behind(proxy, site):
    site.settings.but(proxy=proxy).write(site.path / "site.toml", "Behind a proxy.")
    return SiteFolder(site.path)


def fault_of(site, kind=Refused):
    with Connection(site) as line, pytest.raises(kind) as fault:
        line.join()
    return str(fault.value)


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("status", "kind", "cause"),
    [
        ("407 Proxy Authentication Required", Refused, "user name and password"),
        ("403 Forbidden", Refused, "will not connect"),
        ("503 Service Unavailable", Unreachable, "cannot reach the hub"),
    ],
)
def test_a_proxys_answer_is_named_and_its_password_is_not(site, status, kind, cause):
    with answering(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n".encode()) as port:
        fault = fault_of(behind(f"http://jane:swordfish@127.0.0.1:{port}", site), kind)
    assert all(part in fault for part in (f"The proxy at 127.0.0.1:{port}", status, cause))
    assert "swordfish" not in fault


def test_a_proxy_that_is_down_is_not_taken_for_the_hub(site):
    proxy = f"127.0.0.1:{free_port()}"
    assert f"The proxy at {proxy} does not answer" in fault_of(behind(f"http://{proxy}", site))


def test_a_name_that_dns_cannot_find_is_named(site, monkeypatch):
    unknown = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    monkeypatch.setattr(socket, "getaddrinfo", failing(unknown))
    edit(site.path / "invite.toml", "127.0.0.1", "hub.invalid")
    fault = fault_of(SiteFolder(site.path))
    assert "DNS cannot find the hub at hub.invalid" in fault and "invite.toml" in fault
    fault = fault_of(behind("http://proxy.invalid:3128", site))
    assert "DNS cannot find the proxy at proxy.invalid" in fault and "site.toml" in fault


@pytest.mark.parametrize(
    ("error", "kind", "cause"),
    [
        (OSError(errno.ENETUNREACH, "Network is unreachable"), Refused, "no route"),
        (TimeoutError(), Unreachable, "firewalls"),
    ],
)
def test_a_missing_route_and_a_timeout_are_told_apart(site, monkeypatch, error, kind, cause):
    monkeypatch.setattr(socket, "create_connection", failing(error))
    assert cause in fault_of(site, kind)


def test_another_service_on_the_hubs_port_is_named(site):
    with answering(b"HTTP/1.1 400 Bad Request\r\n\r\n", site.invite.port):
        assert "Check that this is the hub's port" in fault_of(site)


def test_a_hub_that_ends_as_the_site_connects_is_no_fault(site):
    with answering(b"", site.invite.port):
        assert "only while a run lasts" in fault_of(site, Unreachable)


def test_a_certificate_out_of_its_dates_points_to_the_clock(consortium, site):
    hub = consortium[0]
    certificates.issue(hub.folder, hub.invite.authority, hub.invite.host, days=0)
    with hub_grid(hub, wait=600):
        assert "Check this machine's clock" in fault_of(site)


def test_a_running_site_logs_the_cause_once_and_keeps_trying(site, monkeypatch, caplog):
    pauses = iter(range(3))
    monkeypatch.setattr(resident.time, "sleep", lambda _: next(pauses))
    with answering(b"HTTP/1.1 407 Who\r\n\r\n") as port, pytest.raises(StopIteration):
        resident.serve(behind(f"http://127.0.0.1:{port}", site), app=None)
    assert [(one.levelname, "407" in one.message) for one in caplog.records] == [("ERROR", True)]


@pytest.mark.parametrize(("minutes", "words"), [(-10, "behind"), (10, "ahead of")])
def test_a_wrong_clock_is_named_on_both_sides(running, monkeypatch, notes, minutes, words):
    class Wrong(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(minutes=minutes)

    def told_of_north():
        (reply,) = grid.send_and_receive([Message(as_content(b""), node, MESSAGE_TYPE)])
        return reply.error.reason

    (north, *_), grid = running
    node = next(node for node, name in grid.names.items() if name == "north")
    cause = f"The clock of north is 10 minutes {words} the hub's"
    monkeypatch.setattr(grid, "wait", 0)
    with monkeypatch.context() as clock:
        clock.setattr(connection, "datetime", Wrong)
        assert cause in fault_of(north)
    assert cause in told_of_north() and cause in notes()

    with Connection(north) as line:
        line.join()
    assert "clock" not in told_of_north()
