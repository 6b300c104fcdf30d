"""Getting this code to a cluster's executors, which have its libraries but not the driver's checkout."""

import hashlib
import io
import zipfile
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path

PACKAGES = ("pipeline", "pipeline.sql", "training")


@cache
def installer() -> Callable[[], None]:
    """A function that makes these packages importable wherever it is called. It is pickled whole, code and all."""
    packed, digest = io.BytesIO(), hashlib.sha256()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for package in PACKAGES:
            root = Path(str(files(package)))
            for path in sorted(path for path in root.rglob("*") if path.suffix in (".py", ".sql")):
                if (name := Path(*package.split("."), path.relative_to(root)).as_posix()) not in archive.NameToInfo:
                    archive.write(path, name)
                    digest.update(name.encode() + path.read_bytes())
    code, version = packed.getvalue(), digest.hexdigest()[:16]

    def install() -> None:
        import os
        import sys
        import tempfile

        # numba's cache never hits from a zip. In a folder named by the code's hash it lasts from night to night.
        home = Path(tempfile.gettempdir(), f"prowess-{os.getuid()}")
        home.mkdir(0o700, exist_ok=True)
        if home.lstat().st_uid != os.getuid():
            raise PermissionError(f"{home} belongs to another user, so no code is run from it.")
        folder = home / version
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=home) as draft:
                zipfile.ZipFile(io.BytesIO(code)).extractall(f"{draft}/code")
                try:
                    Path(draft, "code").rename(folder)
                except OSError:
                    if not folder.exists():
                        raise
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))

    return install
