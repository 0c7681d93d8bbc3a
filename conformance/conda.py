"""Install programs from conda-forge into the user's cache."""

import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetplan"


class InstallError(RuntimeError):
    """A program could not be fetched."""


def create_environment(prefix: Path, *packages: str) -> None:
    if shutil.which("micromamba") is None:
        raise InstallError(f"micromamba is needed to fetch {', '.join(packages)} from conda-forge; install it")
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix), "--override-channels"]
    if subprocess.run([*create, "--channel", "conda-forge", *packages], check=False).returncode:
        raise InstallError(f"micromamba could not install {', '.join(packages)} in {prefix}")
