#!/usr/bin/env python3
"""A driver for `fleetplan execute --run`, in which a machine is a folder and a replica is a file in it.

To drive a real system, put its calls in the place of each function's body. Each may be called twice for one action,
so it names what it makes after the action's `id`, and succeeds if there is nothing left to do.

Usage: fleetplan execute FLEET PLAN --run "python folders.py ROOT"
"""

import json
import shutil
import sys
from pathlib import Path
from urllib.parse import quote


def buy(root, action):
    """Return the machine's real name. Later actions use it."""
    name = f"vm-{action['id']}"
    (root / name).mkdir(exist_ok=True)
    return name


def start(root, action):
    """Return only once the replica is ready. Its name comes back as `replica` on its stop."""
    name = f"{quote(action['workload'], safe='')}@{action['id']}"
    folder_of(root, action).mkdir(exist_ok=True)
    (folder_of(root, action) / name).write_text(json.dumps(action))
    return name


def stop(root, action):
    """A replica that this driver did not start has no `replica`, and here no file."""
    if "replica" in action:
        (folder_of(root, action) / Path(action["replica"]).name).unlink(missing_ok=True)


def release(root, action):
    folder = folder_of(root, action)
    if folder.exists():
        if any(folder.glob("*@*")):
            sys.exit(f"{action['machine']} still has replicas")
        shutil.rmtree(folder)


def maintain(root, action):
    """Return only once the machine and its replicas are back."""
    folder_of(root, action).mkdir(exist_ok=True)
    (folder_of(root, action) / "maintained").touch()


def folder_of(root, action):
    # Names are the fleet's own text, and must not be read as paths.
    return root / quote(action["machine"], safe="").replace(".", "%2E")


def main():
    root, action = Path(sys.argv[1]), json.load(sys.stdin)
    root.mkdir(exist_ok=True)
    actions = {"buy": buy, "start": start, "stop": stop, "release": release, "maintain": maintain}
    if name := actions[action["action"]](root, action):
        print(json.dumps({"name": name}))


if __name__ == "__main__":
    main()
