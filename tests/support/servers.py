"""A downloaded server on loopback, for the length of a `with` block."""

import contextlib
import socket
import subprocess

import httpx2 as httpx

from tests.support.sandbox import NO_METADATA, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def serving(argv, health_url, folder, **variables):
    """`folder` is its home, and gets its log."""
    environ, log = NO_METADATA | {"HOME": str(folder)} | variables, folder / "server.log"

    def is_ready():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(health_url, trust_env=False).is_success

    with (
        log.open("wb") as output,
        subprocess.Popen(
            list(map(str, argv)), env=environ, cwd=folder, stdout=output, stderr=output
        ) as process,
    ):
        try:
            wait_until(is_ready)
            yield
        finally:
            process.kill()
