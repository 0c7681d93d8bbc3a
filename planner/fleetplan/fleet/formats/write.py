"""Write a file whole, or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from fleetplan.fleet.formats.read import FilePath, file_error


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".fleetplan-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: FilePath, text: str) -> None:
    """Replace a file's content in one step, keeping its permissions and any symbolic link to it."""
    target = Path(path)
    try:
        content = text.encode()
        if target.exists() and not target.is_file():
            # A pipe or a device is written to, never replaced.
            target.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(target)), content)
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:
        raise file_error(path, f"cannot be written: {getattr(error, 'strerror', None) or error}") from None
