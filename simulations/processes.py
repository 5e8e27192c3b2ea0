"""Real programs on loopback, for a deployment's demo, benchmark and tests. None is left behind."""

import os
import socket
import subprocess
import sysconfig
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import pandas as pd
import psutil
import tomli_w

from fedfair_client.folder import SiteFolder
from fedfair_server.hub import Hub

SCRIPTS = Path(sysconfig.get_path("scripts"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def consortium_of(
    root: Path, tables: Mapping[str, pd.DataFrame], *, exact: bool = False
) -> tuple[Hub, list[SiteFolder]]:
    """A hub on loopback that has admitted a site for each table, by name."""
    hub, sites = Hub.create(root / "hub", "127.0.0.1", free_port()), []
    for name, rows in tables.items():
        rows.to_csv(data := root / f"{name}.csv", index=False)
        invite = hub.folder / "invite.toml"
        sites.append(SiteFolder.create(root / name, invite, name, data, exact=exact))
    hub.admit([site.path / "card.toml" for site in sites])
    return hub, sites


class Program(psutil.Popen):
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text()

    def family(self) -> list[psutil.Process]:
        """This process and those that it started, as far as they still run."""
        try:
            return [self, *self.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def succeeded(self, timeout: float = 600) -> str:
        if self.wait(timeout):
            raise RuntimeError(f"{self.args} failed:\n{self.output}")
        return self.output


class Programs:
    def __init__(self, folder: Path, **environment: str) -> None:
        self.folder = folder
        self.started: list[Program] = []
        inherited = {key: value for key, value in os.environ.items() if "PROXY" not in key.upper()}
        self._environment = inherited | {
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
            "FLWR_HOME": str(folder / "flower"),
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
            **environment,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        running = [process for program in self.started for process in program.family()]
        for process in running:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for program in self.started:
            program.wait()

    def start(self, name: str, *arguments: object, **environment: str | None) -> Program:
        """Start an installed command. A variable given as None is taken out of its environment."""
        log = self.folder / f"{len(self.started)}-{name}.log"
        variables = {k: v for k, v in (self._environment | environment).items() if v is not None}
        with log.open("w") as stream:
            program = Program(
                [SCRIPTS / name, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                env=variables,
                cwd=self.folder,
            )
        program.log = log
        self.started.append(program)
        return program

    def stock_flower(self, hub: Hub, sites: Sequence[SiteFolder]) -> list[Program]:
        """Flower's own SuperLink and SuperNodes, with the hub's certificate and the sites' keys."""
        authority, address = self.folder / "authority.pem", f"127.0.0.1:{hub.settings.port}"
        authority.write_text(hub.invite.authority)
        connection = {"address": address, "root-certificates": str(authority)}
        (self.folder / "flower").mkdir()
        (self.folder / "flower" / "config.toml").write_text(
            tomli_w.dumps({"superlink": {"default": "stock", "stock": connection}})
        )
        link = self.start(
            "flower-superlink",
            *("--host", "127.0.0.1", "--port", hub.settings.port),
            *("--ssl-ca-certfile", authority, "--ssl-certfile", hub.folder / "server.pem"),
            *("--ssl-keyfile", hub.folder / "server.key", "--enable-supernode-auth"),
            "--disable-runtime-dependency-installation",
        )
        wait_until(lambda: "Uvicorn running" in link.output, link)
        nodes = []
        for site in sites:
            public_key = self.folder / f"{site.path.name}.pub"
            public_key.write_text(site.card.identity_key)
            self.start("flwr", "supernode", "register", public_key, "stock").succeeded()
            nodes.append(
                self.start(
                    "flower-supernode",
                    *("--superlink", address, "--root-certificates", authority),
                    *("--auth-supernode-private-key", site.path / "identity.key"),
                    *("--host", "127.0.0.1", "--port", free_port()),
                    *("--node-config", f'site="{site.path}"'),
                )
            )
        return [link, *nodes]


def wait_until(ready: Callable[[], object], *running: Program, timeout: float = 300) -> None:
    """Wait for something that these programs must bring about before they end."""
    deadline = time.monotonic() + timeout
    while not ready():
        if time.monotonic() > deadline or any(program.poll() is not None for program in running):
            if ready():
                return
            raise RuntimeError("\n".join(["It never happened.", *(p.output for p in running)]))
        time.sleep(0.01)
