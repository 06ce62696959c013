"""llama.cpp's server on loopback, with a model that is too small to be of use but for the wire."""

import contextlib
import os
from pathlib import Path

from tests.support.servers import free_port, serving

TOOLS_TEMPLATE = Path(__file__).with_name("tools.jinja")


@contextlib.contextmanager
def running_llama(folder, *options):
    """Its base URL."""
    assert os.environ.get("TEST_LLAMA"), "run `make test-local`"
    url = f"http://127.0.0.1:{(port := free_port())}"
    argv = [os.environ["TEST_LLAMA"], "--model", os.environ["TEST_LLAMA_MODEL"], "--offline"]
    argv += ["--host", "127.0.0.1", "--port", port, "--ctx-size", 4096, "--parallel", 1]
    argv += ["--threads", 1, "--temp", 0, "--no-webui", *options]
    with serving(argv, f"{url}/health", folder):
        yield f"{url}/v1"
