"""A Hugging Face hub on 127.0.0.1 that misbehaves on request, for test_hub.c.

It serves hub/OWNER/REPO/ of the working folder. Files over 10,000 bytes count as in Git LFS, and
are redirected to a second server, as on the real hub. `mishaps` holds a JSON object of what is to
go wrong, and each request is added to `requests` as "SERVER METHOD PATH RANGE TOKEN". With a
certificate as its argument, the hub speaks HTTPS.
"""

import contextlib
import hashlib
import json
import os
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

LFS_BYTES = 10_000
addresses = {}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def list_folder(self, repo, folder):
        root = Path("hub", repo)
        if not (root / folder).is_dir():
            return self.answer(404)
        entries = [
            {"type": "file" if path.is_file() else "directory", "path": str(path.relative_to(root))}
            for path in sorted((root / folder).iterdir())
        ]
        entries += [{"type": "file", "path": path} for path in self.mishaps.get("listed", [])]
        return self.answer(200, body=json.dumps(entries).encode())

    def send_contents(self, data, headers):
        wanted = None if "no_ranges" in self.mishaps else self.headers["Range"]
        start = int(wanted[len("bytes=") : -1]) if wanted else 0
        if len(data) > LFS_BYTES and "wrong" in self.mishaps:
            data = data[:-1] + bytes([data[-1] ^ 1])
        if len(data) <= LFS_BYTES and "wrong_small" in self.mishaps:
            data = data.swapcase()
        body = (data + b"x" * self.mishaps.get("extra", 0))[start:]
        # "drop" ends every answer after so many bytes; the other two act at a place in the file.
        place = self.mishaps.get("stall_at", self.mishaps.get("end_at", len(data) * 2))
        stalls = "stall_at" in self.mishaps and start < place < len(data)
        sent = place - start if stalls or "end_at" in self.mishaps else self.mishaps.get("drop")
        self.answer(206 if wanted else 200, {**headers, "Content-Length": len(body)}, body[:sent])
        if stalls and self.command == "GET":
            self.rfile.read(1)  # until the client hangs up

    def resolve(self, path):
        _, owner, repo, _, _, name = path.split("/", 5)
        file = Path("hub", owner, repo, name)
        if not file.is_file():
            return self.answer(404)
        data = file.read_bytes()
        is_large = len(data) > LFS_BYTES
        sha = hashlib.sha256(data) if is_large else hashlib.sha1(b"blob %d\0" % len(data) + data)
        etag = self.mishaps.get("etag", sha.hexdigest())
        headers = {"X-Repo-Commit": self.mishaps.get("commit", "c" * 40)}
        if not is_large:  # through a relative redirect, as on the real hub
            location = self.path.replace("/resolve/", "/cached/")
            if "/resolve/" in path:
                return self.answer(307, {**headers, "Location": location}, b"Moved")
            return self.send_contents(data, {"ETag": f'W/"{etag}"'})
        location = self.mishaps.get("location", f"{addresses['store']}/files/{quote(str(file))}")
        linked = {"X-Linked-ETag": f'"{etag}"', "X-Linked-Size": len(data), "Location": location}
        return self.answer(302, {**headers, **linked}, b"Moved")

    def do_GET(self):
        self.mishaps = json.loads(Path("mishaps").read_text())
        words = [self.server.role, self.command, self.path, self.headers["Range"]]
        with Path("requests").open("a") as log:
            print(*words, self.headers["Authorization"], file=log)
        path = unquote(urlsplit(self.path).path)
        with contextlib.suppress(ConnectionError):
            if "silent" in self.mishaps:
                self.rfile.read(1)
            elif "status" in self.mishaps:
                self.answer(self.mishaps["status"])
            elif "loop" in self.mishaps:
                self.answer(302, {"Location": self.path})
            elif path.startswith("/files/") and "back" in self.mishaps:
                self.answer(302, {"Location": addresses["hub"] + path.replace("files", "back", 1)})
            elif path.startswith(("/files/", "/back/")):
                self.send_contents(Path(path.split("/", 2)[2]).read_bytes(), {})
            elif path.startswith("/api/models/"):
                repo, _, folder = path.removeprefix("/api/models/").partition("/tree/main")
                self.list_folder(repo, folder.lstrip("/"))
            else:
                self.resolve(path)

    def do_HEAD(self):
        self.do_GET()


def start(role, certificate=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.role = role
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    addresses[role] = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main():
    parent = os.getppid()
    start("hub", *sys.argv[1:])
    start("store")
    Path("addresses.partial").write_text(json.dumps(addresses))
    Path("addresses.partial").rename("addresses")
    while os.getppid() == parent:  # so that it outlives no test that crashes
        time.sleep(0.2)


main()
