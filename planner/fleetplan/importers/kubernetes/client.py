"""A cluster's API, through the official client. Objects stay plain JSON, and no credential reaches a message."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.extras import require_extra
from fleetplan_models.words import listed

if TYPE_CHECKING:
    from kubernetes.client import ApiClient

Object = dict[str, Any]
# The name under which the API server notes the fields that we set.
FIELD_MANAGER = "fleetplan"
PAGE_SIZE = 500
_CONNECT_SECONDS = 10
_READ_SECONDS = 70
_RETRY_PAUSE_SECONDS = 0.5
_RELISTS = 3
_CONNECTIONS = 32
_NO_ANSWER = 0
_PASSING_FAULTS = (_NO_ANSWER, 429, 500, 502, 503, 504)
_log = logging.getLogger("fleetplan.kubernetes")


class Reply(NamedTuple):
    """An HTTP status, or 0 if nothing came back, and the decoded body."""

    status: int
    body: Object


# Takes the method, the path, the query and the body.
Transport = Callable[[str, str, Mapping[str, object], Object | None], Reply]


class ApiError(Exception):
    """The cluster refused a request, or could not be reached."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _message_of(reply: Reply) -> str:
    causes = (cause.get("message", "") for cause in (reply.body.get("details") or {}).get("causes") or ())
    message = reply.body.get("message") or f"HTTP status {reply.status}"
    if reply.status == HTTPStatus.UNAUTHORIZED:
        return "the cluster does not accept this context's credentials"
    return " ".join([message, *(cause for cause in causes if cause not in message)])


class Api:
    """Requests to one cluster, from any number of threads.

    Attributes:
        target: The context and its server, for people.
        patience: For how many seconds a request is tried again, once the cluster has answered any.
        before_write: Called before each change. It raises to prevent one.
    """

    def __init__(self, transport: Transport, target: str, patience: float = 30.0) -> None:
        self._transport = transport
        self._has_answered = False
        self.target = target
        self.patience = patience
        self.before_write: Callable[[str], None] = lambda _: None

    def send(
        self, method: str, path: str, body: Object | None = None, *, final: tuple[int, ...] = (), **query: object
    ) -> Object:
        """Return the answer to a request that is safe to repeat.

        Args:
            method: The HTTP method.
            path: The object or collection.
            body: What to send.
            final: Statuses that would be passing faults elsewhere, and are this request's answer.
            **query: The query's parameters.

        Raises:
            ApiError: With the server's own words.
        """
        deadline = time.monotonic() + self.patience
        while True:
            if method != "GET":
                self.before_write(path)
            reply = self._transport(method, path, query, body)
            _log.debug("%s %s: %s", method, path, reply.status)
            self._has_answered |= reply.status != _NO_ANSWER
            if HTTPStatus.OK <= reply.status < HTTPStatus.MULTIPLE_CHOICES:
                return reply.body
            passing = self._has_answered and reply.status in _PASSING_FAULTS and reply.status not in final
            if not passing or time.monotonic() >= deadline:
                raise ApiError(reply.status, _message_of(reply))
            time.sleep(_RETRY_PAUSE_SECONDS)

    def get(self, path: str) -> Object | None:
        """Return an object, or None if there is none."""
        with ignoring(HTTPStatus.NOT_FOUND):
            return self.send("GET", path)
        return None

    def patch(self, path: str, changes: Object) -> Object:
        """Apply a JSON merge patch, in which None removes a key."""
        return self.send("PATCH", path, changes, fieldManager=FIELD_MANAGER)

    def items(self, path: str, **selectors: str) -> list[Object]:
        """Return a collection as it was at one moment, read in pages."""
        # A list that takes minutes can outlive the snapshot that its pages come from.
        for _ in range(_RELISTS):
            with ignoring(HTTPStatus.GONE):
                return list(self._paged(path, selectors))
        raise ApiError(HTTPStatus.GONE, f"{path} expired {_RELISTS} times before its last page was read")

    def _paged(self, path: str, selectors: Mapping[str, str]) -> Iterator[Object]:
        query: dict[str, Any] = {"limit": PAGE_SIZE, **{key: value for key, value in selectors.items() if value}}
        while True:
            page = self.send("GET", path, **query)
            for item in page.get("items") or ():
                # They are half of an object's size, and bear on nothing that is listed.
                item["metadata"].pop("managedFields", None)
                yield item
            query["continue"] = page.get("metadata", {}).get("continue")
            if not query["continue"]:
                return


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """Leave the block quietly if a request in it is answered with one of these statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def _decoded(status: int, data: bytes) -> Reply:
    try:
        body = json.loads(data)
    except ValueError:
        body = None
    if isinstance(body, dict):
        return Reply(status, body)
    refused = status >= HTTPStatus.BAD_REQUEST
    return Reply(status if refused else _NO_ANSWER, {"message": f"HTTP status {status}, and not from Kubernetes' API"})


def _transport_of(client: "ApiClient", server: str) -> Transport:
    from kubernetes.client import ApiException
    from urllib3.exceptions import HTTPError

    def transport(method: str, path: str, query: Mapping[str, object], body: Object | None) -> Reply:
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": "application/json", "Content-Type": content}
        try:
            request = client.param_serialize(
                method, path, None, list(query.items()), headers, body, auth_settings=["BearerToken"]
            )
            response = client.call_api(*request, _request_timeout=(_CONNECT_SECONDS, _READ_SECONDS))
            return _decoded(response.status, response.read())  # type: ignore[no-untyped-call]
        except (HTTPError, ApiException, OSError) as error:
            cause = " ".join(str(getattr(error, "reason", None) or error.__cause__ or error).split())
            return Reply(_NO_ANSWER, {"message": f"no answer from {server}: {cause}"})
        except ValueError:
            # The library's own message would quote the header.
            raise ApiError(_NO_ANSWER, "this context's token has a line break, or another stray character") from None

    return transport


def _client_of(context: str, files: str) -> "ApiClient":
    from kubernetes.client import Configuration
    from kubernetes.config import kube_config

    def mistake(message: str) -> InputError:
        return InputError(Diagnostic(file=files, message=message))

    # The library's errors quote the file, tokens and all, so none of them is passed on.
    try:
        merged = kube_config.KubeConfigMerger(files).config  # type: ignore[no-untyped-call]
        names = [str(each["name"]) for each in merged.value.get("contexts") or ()] if merged else None
    except Exception:
        raise mistake("cannot be read as a kubeconfig; `kubectl config view` says where") from None
    if names is None:
        raise mistake("there is no kubeconfig here; name one in KUBECONFIG")
    if context not in names:
        raise mistake(f"has no context {context!r}{did_you_mean(context, names) or f'; it has {listed(names)}'}")
    # With no host given, the library would send a context that names no server to localhost.
    settings = Configuration(host="", retries=False, connection_pool_maxsize=_CONNECTIONS)
    try:
        client: ApiClient = kube_config.new_client_from_config(files, context, False, settings)  # type: ignore[no-untyped-call]
    except Exception:
        raise mistake(f"the cluster or user of context {context!r} is incomplete, or names a missing file") from None
    if not settings.host.startswith(("https://", "http://")):
        raise mistake(f"the cluster of context {context!r} needs a server that starts with https://")
    return client


@contextmanager
def connect(context: str) -> Iterator[Api]:
    """Open the cluster of a context of the files in KUBECONFIG, or of ~/.kube/config. Nothing is sent yet.

    Raises:
        InputError: The kubeconfig is missing or broken, or has no such context.
        MissingExtraError: The official client is not installed.
    """
    require_extra("kubernetes", "kubernetes")
    with _client_of(context, os.environ.get("KUBECONFIG") or "~/.kube/config") as client:
        address = urlsplit(client.configuration.host)
        server = f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
        yield Api(_transport_of(client, server), f"context {context} ({server})")
