"""Shards, Parquet files and servers on loopback."""

import contextlib
import functools
import http.server
import io
import pathlib
import re
import socket
import subprocess
import sys
import tarfile
import threading
import urllib.request

import pyarrow.parquet
from support import wait_until


def shard(path, members):
    """`members` are names with the bytes, or the files, that they hold."""
    compression = {".gz": "gz", ".bz2": "bz2", ".xz": "xz"}.get(path.suffix, "")
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            data = content if isinstance(content, bytes) else content.read_bytes()
            header = tarfile.TarInfo(name)
            header.size = len(data)
            archive.addfile(header, io.BytesIO(data))
    return path


def parquet(path, row_group_size=2, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=row_group_size)
    return path


class _Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        server, name = self.server, self.path.partition("?")[0].lstrip("/")
        server.requests.append((self.command, self.path))
        self.path = server.aliases.get(self.path, self.path)
        if statuses := server.statuses.get(name):
            return self.send_error(statuses.pop())
        path = pathlib.Path(self.translate_path(self.path))
        if not path.exists():
            return self.send_error(server.status_if_absent)
        if server.serves_ranges and (
            asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        ):
            part = path.read_bytes()[int(asked[1]) : int(asked[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Length", len(part))
            self.end_headers()
            return io.BytesIO(part)
        return super().send_head()

    def send_header(self, name, value):
        if name != "Content-Length" or self.server.states_lengths:
            super().send_header(name, value)

    def end_headers(self):
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        super().end_headers()

    def copyfile(self, source, output):
        cuts = self.server.cuts
        data = source.read(cuts.pop() if cuts else self.server.most_bytes)
        self.server.sent_bytes.append(len(data))
        with contextlib.suppress(ConnectionError):
            output.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def web_server(folder):
    """`statuses` holds, by name, the errors that it gives first, and `aliases` the file for a query.

    It cuts each body after `most_bytes`, and the next ones after the numbers in `cuts`.
    """
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(_Handler, directory=folder)
    ) as server:
        server.url, server.requests, server.statuses = f"http://127.0.0.1:{server.server_port}", [], {}
        server.most_bytes, server.cuts, server.sent_bytes = -1, [], []
        server.aliases, server.headers, server.status_if_absent = {}, {}, 404
        server.serves_ranges, server.states_lengths = False, True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def downloads(server):
    taken, server.requests = server.requests, []
    return sorted(path for method, path in taken if method == "GET")


@contextlib.contextmanager
def s3_server(files):
    """moto's, with these files in the bucket `corpus`. Gives its process, and the variables that reach it."""
    import boto3

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    endpoint = f"http://127.0.0.1:{port}"
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
    }

    def answers():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{endpoint}/moto-api/", timeout=5):
            return True

    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(answers)
            keys = {"aws_access_key_id": "dummy-key", "aws_secret_access_key": "dummy-secret"}
            client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", **keys)
            client.create_bucket(Bucket="corpus")
            for name, path in files.items():
                client.put_object(Bucket="corpus", Key=name, Body=path.read_bytes())
            yield process, variables
        finally:
            process.kill()
