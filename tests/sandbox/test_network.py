"""No network but the allowed hosts. Every server here is the test's own, on loopback."""

import io
import socket
import sys
import zipfile

import pytest

from roba.config.source import DEFAULT
from roba.sandbox.grants import Grants
from roba.sandbox.proxy import Proxy
from tests.sandbox.confined import inside
from tests.support.loopback import LoopbackServer, QuietHandler

WHEEL = "tiny-1.0-py3-none-any.whl"
FETCH = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
OWN_SERVER = """
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://localhost:{server.server_port}").status)
"""


def wheel():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "print('tiny ran')")
        info = "tiny-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()


class Index(QuietHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Host"]))
        body = wheel() if self.path.endswith(WHEEL) else f'<a href="/{WHEEL}">tiny</a>'.encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def index():
    with LoopbackServer(Index) as server:
        server.seen = []
        yield server


@pytest.fixture
def env(roba):
    return {"PATH": f"{sys.prefix}/bin:{roba.env['PATH']}"}


def test_without_a_host_only_the_commands_own_loopback_works(roba, index, env):
    roba.write("own.py", OWN_SERVER)
    with inside(roba, env=env) as box:
        assert box.ok("python own.py 2>/dev/null") == "200"
        assert "URLError" in box.fails(f"python -c '{FETCH}' {index.url}")
    assert index.seen == []
    assert box.warnings[0].endswith(f"pass --allow-host 127.0.0.1:{index.server_port}")


def test_pip_installs_through_the_proxy_and_no_other_port_is_reached(roba, index, env, model):
    roba.write("own.py", OWN_SERVER)
    with inside(roba, "--allow-host", f"127.0.0.1:{index.server_port}", env=env) as box:
        options = f"--isolated --disable-pip-version-check -q --index-url {index.url}/simple"
        box.ok(f"python -m pip install {options} --target /tmp/site tiny")
        assert box.ok("python /tmp/site/tiny.py") == "tiny ran"
        assert box.ok("python own.py 2>/dev/null") == "200"
        assert "tiny" in box.ok(f"no_proxy= python -c '{FETCH}' {index.url}")
        assert "403" in box.fails(f"no_proxy= python -c '{FETCH}' {model.url}")
    assert [w.rpartition(" ")[2] for w in box.warnings] == [f"127.0.0.1:{model.server_port}"]


@pytest.fixture
def ask(index):
    def send(request):
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(request.replace("PORT", str(index.server_port)).encode())
            return client.makefile("rb").read().decode()

    proxy = Proxy(Grants(DEFAULT, None, hosts=[(f"localhost:{index.server_port}", DEFAULT)]))
    port = proxy.listen_here()
    yield send
    proxy.close()


def test_the_proxy_tunnels_and_forwards_to_the_host_that_it_judged(ask, index):
    assert "tiny" in ask("CONNECT LocalHost:PORT HTTP/1.1\r\n\r\nGET /a HTTP/1.0\r\n\r\n")
    assert "tiny" in ask("GET http://localhost:PORT?b HTTP/1.1\r\nHost: other\r\n\r\n")
    assert index.seen == [("/a", None), ("/?b", f"localhost:{index.server_port}")]


@pytest.mark.parametrize(
    ("request_line", "answer"),
    [
        ("CONNECT 127.0.0.1:PORT HTTP/1.1", "403 roba's sandbox does not allow this host: --allow"),
        ("GET http://127.0.0.1:PORT/ HTTP/1.1", "403"),
        ("GET http://localhost:PORT@127.0.0.1:PORT/ HTTP/1.1", "400"),
        ("CONNECT localhost:99999 HTTP/1.1", "400"),
        ("GET / HTTP/1.1", "400"),
        pytest.param("x" * 150_000, "400", id="long"),
    ],
)
def test_the_proxy_refuses_all_else(ask, index, request_line, answer):
    assert ask(f"{request_line}\r\n\r\n").startswith(f"HTTP/1.1 {answer}")
    assert index.seen == []
