"""The `fleetplan` command, which finds its subcommands in `fleetplan.cli.commands`."""

import re
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fleetplan.cli import commands
from fleetplan.cli.clock import STARTED
from fleetplan.cli.faults import clean_exit
from fleetplan.cli.options import Verbose
from fleetplan.cli.signature import with_shared_flags

_MODULES = {
    module.rstrip("_"): f"{commands.__name__}.{module}" for modules in commands.BY_JOB.values() for module in modules
}


class _Commands(TyperGroup):
    """Imports only the command that is run, and ends every fault with a message and a status."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_MODULES)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _MODULES))
        for job, modules in commands.BY_JOB.items():
            names = [module.rstrip("_") for module in modules]
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), self.get_command(ctx, name).short_help) for name in names])

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # An unknown name loads them all, so that the nearest can be suggested.
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:
            if name not in self.commands:
                single = typer.Typer(add_completion=False, rich_markup_mode=None)
                function = with_shared_flags(import_module(_MODULES[name]).command)
                # Given outright, a summary wraps in a narrow terminal and is not cut short.
                single.command(name, short_help=re.split(r"(?<=\.)\s", function.__doc__ or "")[0])(function)
                self.commands[name] = typer.main.get_command(single)
        return self.commands.get(cmd_name)

    def main(self, args: Sequence[str] | None = None, *rest: Any, started: float | None = None, **extra: Any) -> Any:
        STARTED.set(time.monotonic() if started is None else started)
        self._as_json = "--json" in (sys.argv[1:] if args is None else args)
        return super().main(args, *rest, **extra)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with clean_exit(self._as_json):
            return super().parse_args(ctx, args or ["--help"])

    def invoke(self, ctx: Any) -> Any:
        with clean_exit(self._as_json):
            return super().invoke(ctx)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"fleetplan {version('fleetplan')}")
        raise typer.Exit


app = typer.Typer(
    name="fleetplan",
    cls=_Commands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    verbose: Verbose = 0,
) -> None:
    """Plan where a whole fleet's workloads run: checked, with a proved bound and a safe rollout.

    Start with `fleetplan import` or `fleetplan init`, then `fleetplan plan fleet.toml`.

    Exit status: 0 done; 1 the answer is no; 2 bad input or usage; 3 time ran out with neither a plan nor a proof.
    """
