"""Reading URLs, from a server of our own on 127.0.0.1."""

import base64
import pickle
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow as pa
import pytest

import colstore as cs
from colstore.io import locate

NUMBERS = np.random.default_rng(0).integers(0, 1 << 62, (8, 100_000))
WIDE = pa.table({f"c{at}": column for at, column in enumerate(NUMBERS)})
SMALL = pa.table({"n": [1, 2, None], "s": ["007", "x", "y"]})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.seen.append((self.path, self.headers["Authorization"]))
        if path in server.redirects:
            return self.reply(302, b"", Location=server.redirects[path])
        file = server.folder / path[1:].replace("%20", " ")
        if not file.is_file():
            return self.reply(server.missing, b"<html>no</html>", **{"Content-Type": "text/html"})
        data = file.read_bytes()
        if not server.has_ranges:
            return self.reply(200, data)
        if not data:
            return self.reply(416, b"")
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        first, last = first - min(first, server.slip), min(last, len(data) - 1, first + server.most)
        place = {"Content-Range": f"bytes {first}-{last}/{len(data)}", "ETag": server.tag}
        self.reply(206, data[first : last + 1], **place)

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(body)
        self.wfile.write(body[: len(body) // 2] if self.server.cuts and len(body) > 1 else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        vars(running).update(folder=tmp_path, seen=[], sent=0, redirects={}, tag='"1"', missing=404)
        vars(running).update(has_ranges=True, cuts=False, slip=0, most=1 << 40)
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("name", ["t.orc", "t.parquet"])
def test_only_the_wanted_ranges_are_fetched(server, tmp_path, name):
    size = cs.write_table(WIDE, tmp_path / name).stored_bytes
    assert cs.read_table(f"{server.url}/{name}", columns=["c1"]) == WIDE.select(["c1"])
    assert server.sent < size / 2


def test_a_server_without_ranges_sends_the_file_once(server, tmp_path):
    size, server.has_ranges = cs.write_table(WIDE, tmp_path / "t.orc").stored_bytes, False
    assert cs.read_table(f"{server.url}/t.orc") == WIDE
    assert server.sent == size


def test_a_server_may_send_less_than_was_asked_for(server, tmp_path):
    cs.write_table(SMALL, tmp_path / "a b.parquet")
    server.most = 100
    assert cs.read_table(f"{server.url}/a b.parquet") == SMALL


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_reply_that_is_cut_short_is_an_error(server, tmp_path, name, has_ranges):
    cs.write_table(SMALL, tmp_path / name)
    server.has_ranges, server.cuts = has_ranges, True
    with pytest.raises(OSError, match=f"{name}: the server's reply was cut short"):
        cs.read_table(f"{server.url}/{name}")


def test_another_range_or_version_is_never_taken_for_the_right_one(server, tmp_path):
    cs.write_table(WIDE, tmp_path / "t.parquet")
    scan = cs.scan(f"{server.url}/t.parquet")
    server.slip = 8
    with pytest.raises(OSError, match="not those at"):
        scan.to_table()
    server.slip, server.tag = 0, '"2"'
    with pytest.raises(OSError, match="changed on the server"):
        scan.to_table()


@pytest.mark.parametrize("missing", [200, 400, 403, 404])
def test_a_definition_beside_a_text_file_is_used_if_there_is_one(server, tmp_path, missing):
    server.missing = missing
    (tmp_path / "plain.csv").write_text("n\n1\n")
    assert cs.read_table(f"{server.url}/plain.csv").to_pydict() == {"n": [1]}
    cs.write_table(SMALL, tmp_path / "t.txt")
    assert cs.read_table(f"{server.url}/t.txt") == SMALL


def test_an_empty_file_and_a_missing_one(server, tmp_path):
    (tmp_path / "t.txt").touch()
    assert cs.read_table(f"{server.url}/t.txt", schema="n int").num_rows == 0
    with pytest.raises(FileNotFoundError, match=r"/u\.orc"):
        cs.read_table(f"{server.url}/u.orc")


def test_secrets_reach_the_server_and_no_message(server, tmp_path):
    cs.write_table(SMALL, tmp_path / "t.orc")
    signed = server.url.replace("//", "//me:hunter%402@") + "/{}?token=hunter3"
    scan = cs.scan(signed.format("t.orc"))
    assert scan.to_table() == SMALL
    basic = "Basic " + base64.b64encode(b"me:hunter@2").decode()
    assert set(server.seen) == {("/t.orc?token=hunter3", basic)}
    location = pickle.loads(pickle.dumps(locate(signed.format("t.orc"))))
    assert cs.read_table(location) == SMALL
    with pytest.raises(OSError) as missing:
        cs.read_table(signed.format("u.orc"))
    with pytest.raises(cs.UnsupportedError) as malformed:
        cs.read_table("http://me:hunter/2@127.0.0.1:port/t.orc?token=hunter3")
    assert "hunter" not in f"{scan!r} {location!r} {missing.value} {malformed.value}"


def test_a_password_does_not_follow_a_redirect(server, tmp_path):
    cs.write_table(SMALL, tmp_path / "t.orc")
    server.redirects["/old.orc"] = f"{server.url}/t.orc"
    assert cs.read_table(server.url.replace("//", "//me:secret@") + "/old.orc") == SMALL
    assert {given for path, given in server.seen if path == "/t.orc"} == {None}


@pytest.mark.parametrize("name", ["t.orc", "new.orc", "folder/"])
def test_a_url_cannot_be_written(server, tmp_path, name):
    cs.write_table(SMALL, tmp_path / "t.orc")
    with pytest.raises(cs.UnsupportedError, match="can only be read"):
        cs.write_table(SMALL, f"{server.url}/{name}")
