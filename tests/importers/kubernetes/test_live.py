"""`import kubernetes --context`, through the official client, against a server of the test's own on loopback."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import pytest

from fleetplan.importers.kubernetes import client

TOKEN = "a-secret-token"
NODES = [{"metadata": {"name": f"n{n}"}, "status": {"allocatable": {"cpu": "4", "pods": "9"}}} for n in range(5)]
IMPORT = ("import", "kubernetes", "--context", "test", "-vv", "--json")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        query, plural = dict(parse_qsl(address.query)), address.path.rpartition("/")[2]
        self.server.requests.append((plural, query))
        first, limit = int(query.get("continue", 0)), int(query.get("limit", 0))
        items = NODES if plural == "nodes" else []
        body = {"items": items[first : first + limit], "metadata": {}}
        if first + limit < len(items):
            body["metadata"]["continue"] = str(first + limit)
        status = self.server.faults.pop((plural, first), 200)
        self.send_response(status if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    with HTTPServer(("127.0.0.1", 0), Handler) as started:
        started.requests, started.faults = [], {}
        write_kubeconfig(tmp_path, {"server": f"http://127.0.0.1:{started.server_port}"})
        Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started
        started.shutdown()


def write_kubeconfig(folder, cluster):
    config = {
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))


def test_a_cluster_is_read_in_pages_and_again_if_they_expire(run, server):
    server.faults = {("nodes", 4): 410, ("nodepools", 0): 404}
    result = run(*IMPORT)
    assert [machine["name"] for machine in result.answer["fleet"]["machines"]] == ["n0", "n1", "n2", "n3", "n4"]
    assert [query.get("continue") for plural, query in server.requests if plural == "nodes"] == [None, "2", "4"] * 2
    assert TOKEN not in result.output


def test_a_kind_that_may_not_be_listed_is_never_taken_for_empty(run, server):
    server.faults = {("rollouts", 0): 403}
    assert "may not list rollouts" in run(*IMPORT).answer["not_carried"][0]["message"]
    server.faults = {("pods", 0): 403, ("poddisruptionbudgets", 0): 403}
    result = run(*IMPORT)
    assert result.exit_code == 2 and len(result.answer["errors"]) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"test"', '"tests"', "did you mean 'tests'"),
        (f'{TOKEN}"', f'{TOKEN}" oops', "cannot be read as a kubeconfig"),
        ('"user": {', '"usr": {', "is incomplete"),
        (TOKEN, f"{TOKEN}\\nx", "line break"),
        (TOKEN, f"{TOKEN}-expired", "does not accept this context's credentials"),
    ],
)
def test_a_mistake_in_the_kubeconfig_is_named_without_its_token(run, server, old, new, cause):
    file = Path("kubeconfig")
    file.write_text(file.read_text().replace(old, new))
    result = run(*IMPORT)
    assert result.exit_code == 2 and cause in result.stderr and TOKEN not in result.output


def test_a_context_with_no_server_is_not_opened(server, tmp_path):
    write_kubeconfig(tmp_path, {})
    with pytest.raises(ValueError, match="needs a server"), client.connect("test"):
        pass


def test_no_cluster_is_contacted_without_a_context_or_the_extra(run, server, monkeypatch):
    assert "--context" in run("import", "kubernetes").stderr
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    assert "the kubernetes extra" in run(*IMPORT).stderr and not server.requests
