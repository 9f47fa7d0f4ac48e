"""Corpora over HTTP, from servers on this machine that fail as real ones do."""

import gzip
import io
import tarfile
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textembed import Corpus, Tokenizer, pack
from textembed.corpus.sources import web
from textembed.errors import InputError, TextembedError
from textembed.support.files import without_secrets

TEXTS = [f"owl {number}" for number in range(200)]
RECORDS = "".join(f'{{"text": "{text}"}}\n' for text in TEXTS).encode()


class Handler(BaseHTTPRequestHandler):
    def answer(self, body, status=200, *, sized=True, sent=None, **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} if sized else {}).items() | headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def answer_range(self, body, **options):
        if start := int(self.headers.get("Range", "bytes=0-")[6:-1]):
            options |= {"status": 206, "Content_Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
        self.answer(body[start:], **options)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Takes a function of the request and its number among the GETs, or 0 for HEAD. Gives the host and port."""
    monkeypatch.setattr(web, "PAUSE_SECONDS", 0)
    web._session.cache_clear()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def start(respond):
        numbers = iter(range(1, 1000))
        methods = {"do_GET": lambda self: respond(self, next(numbers)), "do_HEAD": lambda self: respond(self, 0)}
        server.RequestHandlerClass = type("Handler", (Handler,), methods)
        return f"127.0.0.1:{server.server_port}"

    yield start
    server.shutdown()
    server.server_close()


def documents(url):
    return list(Corpus(url).documents())


SERVERS = {
    "one 503": lambda request, number: request.answer(*(b"", 503) if number == 1 else (RECORDS,)),
    "two 429": lambda request, number: request.answer(*(b"", 429) if number in (1, 2) else (RECORDS,)),
    "a dropped connection": lambda request, number: number == 1 or request.answer(RECORDS),
    "no HEAD": lambda request, number: request.answer(*(RECORDS,) if number else (b"", 403)),
    "no size": lambda request, number: request.answer(RECORDS, sized=False),
    "always cut, with ranges": lambda request, number: request.answer_range(RECORDS, sent=300),
    "cut once": lambda request, number: request.answer(RECORDS, sent=300 if number == 1 else None),
    "cut once, sized by HEAD": lambda request, number: request.answer(
        RECORDS, sized=not number, sent=300 if number == 1 else None
    ),
    "compressed on the way": lambda request, number: (
        request.answer(gzip.compress(RECORDS), sized=False, Content_Encoding="gzip")
        if number
        else request.answer(RECORDS)
    ),
}


@pytest.mark.parametrize("kind", SERVERS)
@pytest.mark.parametrize("prefix", ["", "simplecache::"])
def test_every_record_arrives(serve, kind, prefix):
    assert documents(f"{prefix}http://{serve(SERVERS[kind])}/c.jsonl") == TEXTS


@pytest.mark.parametrize("body", [gzip.compress(RECORDS), gzip.compress(gzip.compress(RECORDS))], ids=["once", "twice"])
def test_gzip_that_is_sent_as_a_content_encoding(serve, body):
    host = serve(lambda request, _: request.answer(body, Content_Encoding="gzip"))
    assert documents(f"http://{host}/c.jsonl.gz") == TEXTS


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (lambda request, number: request.answer(RECORDS, sized=not number, sent=180), "cut off"),
        (lambda request, number: request.answer(RECORDS, sent=180), "cut off"),
        (lambda request, number: request.answer_range(RECORDS, sent=180, ETag=number), "changed"),
        (lambda request, number: request.answer(b"", 503), "503"),
    ],
)
def test_a_download_that_cannot_be_finished_is_an_error(serve, respond, message):
    with pytest.raises(InputError, match=message):
        documents(f"http://{serve(respond)}/c.jsonl")


def test_only_silence_times_out(serve, monkeypatch):
    monkeypatch.setattr(web, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(web, "RETRIES", 0)

    def slowly(request, number):
        request.answer(RECORDS, sent=0)
        for start in range(0, len(RECORDS), 200) if number else ():
            time.sleep(0.04 if number == 1 else 2)
            request.wfile.write(RECORDS[start : start + 200])

    url = f"http://{serve(slowly)}/c.jsonl"
    assert documents(url) == TEXTS
    with pytest.raises(InputError, match="silent"):
        documents(url)


@pytest.mark.parametrize("answer", [Handler.answer, Handler.answer_range])
def test_parquet_and_archives(serve, answer):
    pq.write_table(pa.table({"text": TEXTS}), parquet := io.BytesIO(), row_group_size=50)
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo("c.jsonl")).size = len(RECORDS)
        archive.addfile(entry, io.BytesIO(RECORDS))
    files = {"/c.parquet": parquet.getvalue(), "/c.tgz": tar.getvalue()}
    host = serve(lambda request, _: answer(request, files[request.path]))
    assert documents([f"http://{host}{path}" for path in files]) == TEXTS * 2


@pytest.mark.parametrize("pattern", ["part-?.txt", "part-*.txt", "part-[12].txt"])
def test_a_pattern_matches_the_links_of_an_index(serve, pattern):
    files = {"/d/part-1.txt": b"1", "/d/part-2.txt": b"2", "/d/notes.txt": b"no"}
    files["/d/"] = b'<a href="part-2.txt"> <a href="/d/part-1.txt"> <a href="notes.txt"> <a href="../part-3.txt">'
    host = serve(lambda request, _: request.answer(*(files[request.path],) if request.path in files else (b"", 404)))
    assert documents(f"http://{host}/d/{pattern}") == ["1", "2"]


@pytest.mark.parametrize(("user", "sent"), [("SECRET", b"SECRET:"), ("me:SECRET", b"me:SECRET")])
def test_secrets_are_sent_and_never_stored(serve, tmp_path, user, sent):
    def respond(request, _):
        is_known = request.headers["Authorization"] == f"Basic {b64encode(sent).decode()}" and "SECRET" in request.path
        request.answer(*(RECORDS,) if is_known else (b"", 401))

    assert pack(Tokenizer.load(), f"http://{user}@{serve(respond)}/c.jsonl?key=SECRET", tmp_path).documents == 200
    assert not any(b"SECRET" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["c.jsonl", "c.parquet", "c.zip"])
@pytest.mark.parametrize("prefix", ["", "simplecache::", "zip://a.txt::"])
@pytest.mark.parametrize("failing", [0, 1])
def test_secrets_are_never_shown(serve, name, prefix, failing):
    host = serve(lambda request, number: request.answer(*(b"", 403) if number >= failing else (RECORDS,)))
    with pytest.raises(TextembedError) as caught:
        documents(f"{prefix}http://SECRET@{host}/{name}?X-Amz-Signature=SECRET")
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@host/a?b#c", "https://host/a"),
        ("ftp://me:p/ss@host/a", "ftp://host/a"),
        ("https://host:80/@me/a", "https://host:80/@me/a"),
        ("s3://bucket/a?versionId=1", "s3://bucket/a"),
        ("s3://bucket/part-?.jsonl", "s3://bucket/part-?.jsonl"),
        ("hf://gpt2@main/a", "hf://gpt2@main/a"),
        ("zip://a::https://key@host/a.zip?b", "zip://a::https://host/a.zip"),
        ("notes@home?.txt", "notes@home?.txt"),
    ],
)
def test_how_a_url_is_shown(url, shown):
    assert without_secrets(url) == shown
