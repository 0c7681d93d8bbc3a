"""`fleetplan import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fleetplan.cli.options import Env, Json, split_commas, writable
from fleetplan.cli.output import print_diagnostics, print_json, tell
from fleetplan_models.errors import Diagnostic, InputError

if TYPE_CHECKING:
    from fleetplan_models.imported import Imported
    from fleetplan_models.machine import Catalog

Kind = Literal["yah", "kubernetes", "juju", "csv"]
_KINDS_OF_FLAG = {
    "--env": ("yah",),
    "--context": ("kubernetes",),
    "--peak": ("kubernetes",),
    "--pack": ("juju",),
    "--model-constraints": ("juju",),
    "--catalog": ("kubernetes", "juju", "csv"),
}


def _refuse_unused_flags(kind: Kind, given: dict[str, object]) -> None:
    if errors := [
        Diagnostic(field=flag, message=f"applies to {', '.join(kinds)}, not to {kind}")
        for flag, kinds in _KINDS_OF_FLAG.items()
        if given[flag] and kind not in kinds
    ]:
        raise InputError(*errors)


def _catalog(path: Path | None, provider: str | None, region: str | None, zones: str | None) -> "Catalog | None":
    from fleetplan_models.machine import Catalog

    if path is not None:
        given = {"path": str(path), "provider": provider, "region": region, "zones": split_commas(zones)}
        return Catalog.model_validate({key: value for key, value in given.items() if value})
    if provider or region or zones:
        raise InputError("--provider, --region and --zones describe a price list, so they need --catalog")
    return None


def _import(
    kind: Kind,
    paths: list[Path],
    context: str | None,
    env: str | None,
    peak: bool,
    pack: bool,
    constraints: str | None,
    catalog: "Catalog | None",
) -> "Imported":
    if context is not None:
        from fleetplan.importers.kubernetes.live import import_cluster

        return import_cluster(context, paths=paths, catalog=catalog, peak=peak)
    if not paths:
        raise InputError(f"name a file or folder to import{', or a --context' if kind == 'kubernetes' else ''}")
    if kind == "yah":
        from fleetplan.importers.yah import import_yah

        if len(paths) > 1:
            raise InputError(f"yah takes one workspace, not {len(paths)} paths")
        return import_yah(paths[0], env=env)
    if kind == "kubernetes":
        from fleetplan.importers.kubernetes import import_kubernetes

        return import_kubernetes(paths, catalog=catalog, peak=peak)
    if kind == "juju":
        from fleetplan.importers.juju import import_juju

        return import_juju(paths, pack=pack, catalog=catalog, model_constraints=constraints)
    from fleetplan.importers.csv import import_csv

    return import_csv(paths, catalog=catalog)


def command(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="yah, kubernetes, juju or csv.")],
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Files or folders to read.")] = None,
    context_name: Annotated[
        str | None,
        typer.Option("--context", metavar="NAME", help="Read the cluster of this kubeconfig context, before any PATH."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE", callback=writable, help="The .toml or .json to write. Without it, print the fleet."
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if anything cannot be carried over.")] = False,
    env: Env = None,
    peak: Annotated[bool, typer.Option("--peak", help="Give autoscaled workloads their maximum.")] = False,
    pack: Annotated[bool, typer.Option("--pack", help="Let Juju units share machines.")] = False,
    model_constraints: Annotated[
        str | None, typer.Option("--model-constraints", metavar="PAIRS", help="The constraints of the Juju model.")
    ] = None,
    catalog: Annotated[
        Path | None, typer.Option("--catalog", metavar="FILE", help="A price list in CSV, for prices and offers.")
    ] = None,
    provider: Annotated[
        str | None, typer.Option("--provider", metavar="NAME", help="The price list's provider.")
    ] = None,
    region: Annotated[str | None, typer.Option("--region", metavar="NAME", help="The price list's region.")] = None,
    zones: Annotated[str | None, typer.Option("--zones", metavar="A,B", help="The price list's zones.")] = None,
    as_json: Json = False,
) -> None:
    """Make a fleet from yah, Kubernetes, Juju or CSV."""
    from fleetplan.fleet.documents.write import fleet_text, write_fleet
    from fleetplan.fleet.state.stamp import stamped
    from fleetplan.views.tables.fleets import fleet_counts, fleet_summary

    given = {
        "--env": env,
        "--context": context_name is not None,
        "--peak": peak,
        "--pack": pack,
        "--model-constraints": model_constraints,
        "--catalog": catalog,
    }
    _refuse_unused_flags(kind, dict(given))
    prices = _catalog(catalog, provider, region, zones)
    imported = _import(kind, paths or [], context_name, env, peak, pack, model_constraints, prices)
    fleet = imported.strict() if strict else imported.fleet
    summary = fleet_summary(fleet)
    if out is not None:
        write_fleet(stamped(fleet, out), out)
    print_diagnostics("note", imported.notes)
    print_diagnostics("not carried", imported.not_carried)
    if as_json:
        import json

        written = {"out": str(out)} if out else {"fleet": json.loads(fleet_text(fleet, ".json"))}
        print_json({**written, **fleet_counts(fleet), "not_carried": imported.not_carried, "notes": imported.notes})
    elif out is None:
        typer.echo(fleet_text(fleet, ".toml"), nl=False)
    lost = f"; {len(imported.not_carried):,} not carried over" if imported.not_carried else ""
    tell(f"Imported {summary}{f' into {out}' if out else ''}{lost}.")
