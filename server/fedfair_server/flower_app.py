"""The coordinator's ServerApp for a stock SuperLink. The run's `command` is `fedfair-server`'s."""

import shlex

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedfair.errors import FedfairError
from fedfair_server.cli import parser

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    command = str(context.run_config["command"])
    try:
        args = parser().parse_args(shlex.split(command))
    except SystemExit as error:
        raise FedfairError(f"{command!r} is not a command of fedfair-server.") from error
    args.grid = grid
    args.run(args)
