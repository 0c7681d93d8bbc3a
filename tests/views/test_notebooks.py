"""The shipped notebooks, and Ctrl-C, on a real kernel."""

import shutil
import time
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PATIENCE = 300


def execute(client, code, on_text=lambda text: None):
    """Return a cell's reply, and what it displayed."""
    shown = []

    def take(message):
        if "data" in message["content"]:
            shown.append(message["content"]["data"])
        elif message["msg_type"] == "stream":
            on_text(message["content"]["text"])
        elif message["msg_type"] == "error":
            shown.append({"error": message["content"]["evalue"]})

    return client.execute_interactive(code, output_hook=take, timeout=PATIENCE)["content"], shown


def run(client, code, on_text=lambda text: None):
    reply, shown = execute(client, code, on_text)
    # A failure to display does not fail the cell.
    assert reply["status"] == "ok" and not any("error" in each for each in shown), (code, reply, shown)
    return shown


# What each notebook's prose promises: how many plots, words in its tables, and the files that it writes.
PROMISED = {
    "first-plan": (4, ["Optimal", "web-c-1", "Frontier", "fill_after"], {"plan.json", "plan.html"}),
    "what-if": (3, ["lose eu-a", "Infeasible", "Losses", "degraded"], {"what-if.html"}),
    "a-year": (3, ["Commitments to make", "rack-32", "in EUR"], {"year.html"}),
    "custom-rules": (1, ["a has not passed the audit", "Infeasible", "audited", "Admitted"], set()),
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(kernel, path, tmp_path):
    _, client = kernel
    shutil.copytree(ROOT / "scenarios", tmp_path / "scenarios")
    (folder := tmp_path / "notebooks").mkdir()
    run(client, f"%reset -f\n__import__('os').chdir({str(folder)!r})")
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    shown = [each for cell in notebook.cells if cell.cell_type == "code" for each in run(client, cell.source)]
    plots, words, files = PROMISED[path.stem]
    html = "".join(each.get("text/html", "") for each in shown)
    assert sum("image/png" in each for each in shown) == plots
    assert [word for word in words if word not in html] == []
    assert {file.name for file in folder.iterdir()} == files
    assert max(len(each["text/plain"]) for each in shown) < 2000


def test_every_notebook_is_shipped():
    assert {path.stem for path in NOTEBOOKS} == PROMISED.keys()


# Perfect balance of 90 random sizes in two dimensions: no search proves it.
ENDLESS = """
import random, time
import fleetplan as fp

draw = random.Random(1).randint
fleet = fp.Fleet(
    machines=[{"name": "m", "count": 14, "allocatable": {"cpu": 64, "memory_mb": 64000}}],
    workloads=[
        {"name": f"w{n}", "requests": {"cpu_millis": draw(4000, 9000), "memory_mb": draw(4000, 9000)}}
        for n in range(90)
    ],
)

def announce(step):
    if step.value is not None:
        print("searching", flush=True)

plan = fp.plan(fleet, goals=["balance"], time_limit=100_000, workers=1, on_progress=announce)
"""


def interrupter(manager, word):
    pending = [word]

    def on_text(text):
        if pending and pending[0] in text:
            pending.clear()
            time.sleep(0.5)
            manager.interrupt_kernel()

    return on_text


def test_an_interrupted_solve_gives_its_best_plan_and_keeps_the_kernel(kernel):
    manager, client = kernel
    run(client, ENDLESS, interrupter(manager, "searching"))
    run(client, "assert plan.status == 'feasible' and not fp.verify(fleet, plan)")
    run(client, "assert fp.plan(fleet.replace(workloads=fleet.workloads[:3]), time_limit=100).status == 'optimal'")

    # Left to itself, CP-SAT resets the signal's handler, and it is the next interrupt that kills the kernel.
    reply, _ = execute(client, "print('sleeping', flush=True); time.sleep(1000)", interrupter(manager, "sleeping"))
    assert reply["ename"] == "KeyboardInterrupt"
    assert run(client, "len(plan.placement)") == [{"text/plain": "90"}]
