"""Small files for the readers' tests."""

import gzip

import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes under a name, compressed if that ends in .gz, and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.encode() if isinstance(content, str) else content
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return path

    return write
