"""One way to reach a folder or an object store."""

import os
from pathlib import Path

from pyarrow import fs


def resolved(location: str, root: Path) -> str:
    """A URI as it is, and a path made absolute from the project's folder."""
    location = location.removeprefix("file://")
    return location.rstrip("/") if "://" in location else str(root / Path(location).expanduser())


def locate(uri: str) -> tuple[fs.FileSystem, str]:
    """The file system that holds an absolute path or a URI, and the path inside it."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    if uri.startswith("s3://") and endpoint:
        # deltalake reads the same variables. With a stated region, AWS itself is never asked for the bucket's.
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        return fs.S3FileSystem(endpoint_override=endpoint, region=region), uri.removeprefix("s3://")
    return fs.FileSystem.from_uri(uri)


def folder(uri: str) -> fs.FileSystem:
    """A file system whose paths start at `uri`."""
    filesystem, path = locate(uri)
    return fs.SubTreeFileSystem(path, filesystem)


def make_folder(filesystem: fs.SubTreeFileSystem, path: str) -> None:
    """An object store has no folders, and pyarrow would imitate them with empty objects."""
    if isinstance(filesystem.base_fs, fs.LocalFileSystem):
        filesystem.base_fs.create_dir(filesystem.base_path + path)
