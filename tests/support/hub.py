"""A server on loopback that stands in for the Hugging Face Hub and for OpenAI's downloads."""

import hashlib
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

from textembed.vocab import publisher


class Handler(BaseHTTPRequestHandler):
    """Gives `server.answers[path]`: a file's bytes, or a status and the Hub's code for it."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.server.on_request(self.path)
        answer = self.server.answers.get(self.path, self.server.otherwise)
        body = answer if isinstance(answer, bytes) else b""
        self.send_response(200 if body else answer[0])
        if body:
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        elif answer[1]:
            self.send_header("X-Error-Code", answer[1])
        for start, commit in self.server.commits.items():
            # A mirror's bare 404 names no commit.
            if self.path.startswith(start) and (body or answer[1]):
                self.send_header("X-Repo-Commit", commit)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.commits, self.otherwise, self.requests = {}, {}, (404, "EntryNotFound"), []
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.on_request = lambda path: None

    def commit(self, files, repository="org/small", branch="main"):
        """Move a branch to a new commit that has just these files, and give its hash."""
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        for revision in (branch, commit):
            self.remove(revision, repository)
            self.commits[start := f"/{repository}/resolve/{revision}/"] = commit
            self.answers |= {start + name: data for name, data in files.items()}
        return commit

    def remove(self, revision, repository="org/small"):
        start = f"/{repository}/resolve/{revision}/"
        self.commits.pop(start, None)
        self.answers = {path: answer for path, answer in self.answers.items() if not path.startswith(start)}


@contextmanager
def loopback_hub(folder, monkeypatch):
    """Our cache is then `folder/cache`, and the Hub's is `folder/hub`."""
    with Hub() as server:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("TEXTEMBED_CACHE", str(folder / "cache"))
        monkeypatch.setattr(publisher, "ADDRESS", server.address + "/{name}")
        template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
