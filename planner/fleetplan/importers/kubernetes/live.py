"""`import kubernetes --context`: list what a dump would hold, from the cluster itself."""

from collections.abc import Iterable, Iterator
from http import HTTPStatus

from fleetplan.importers.kubernetes.client import Api, ApiError, Object, connect
from fleetplan.importers.kubernetes.importer import FilePath, import_kubernetes_objects
from fleetplan.importers.kubernetes.kinds import KINDS
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.imported import Imported
from fleetplan_models.machine import Catalog


def _objects(api: Api, source: str, unread: list[Diagnostic]) -> Iterator[Object]:
    """Yield every object. A custom kind that may not be listed goes to `unread`; any other kind is an error."""
    forbidden: list[Diagnostic] = []
    for kind in KINDS:
        try:
            items = api.items(kind.path)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                # The server checks the permission first, so it refuses a custom kind that it does not even have.
                if not kind.optional or api.get(f"/apis/{kind.api_version}"):
                    found = Diagnostic(file=source, message=f"may not list {kind.plural} across the cluster")
                    (unread if kind.optional else forbidden).append(found)
            elif error.status != HTTPStatus.NOT_FOUND or not kind.optional:
                raise
        else:
            yield from ({"kind": kind.name, "apiVersion": kind.api_version} | item for item in items)
    if forbidden:
        raise InputError(*forbidden)


def import_cluster(
    context: str, *, paths: Iterable[FilePath] = (), catalog: Catalog | None = None, peak: bool = False
) -> Imported:
    """Read a live cluster into a fleet. It only lists, and reads no Secret or ConfigMap.

    Args:
        context: The cluster's context in the kubeconfig.
        paths: Manifests to read after it, as the wanted state.
        catalog: As for `import_kubernetes`.
        peak: As for `import_kubernetes`.

    Raises:
        InputError: The context is unknown, its cluster does not answer, or it may not list what is needed.
        MissingExtraError: The official client is not installed.
    """
    source = f"context {context}"
    unread: list[Diagnostic] = []
    try:
        with connect(context) as api:
            objects = _objects(api, source, unread)
            imported = import_kubernetes_objects(objects, source, paths=paths, catalog=catalog, peak=peak)
    except ApiError as error:
        raise InputError(Diagnostic(file=source, message=str(error))) from None
    return imported.replace(not_carried=(*unread, *imported.not_carried))
