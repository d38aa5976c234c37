"""List a million objects in one flat folder, at 100 ms a page: in ranges, and page by page.

The emulator sorts its whole bucket for each page, so a server that only lists stands in for it.
"""

import argparse
import bisect
import contextlib
import json
import os
import random
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import apache_beam as beam

from beam_tfrec import storage
from beam_tfrec.formats.source import spills_for
from beam_tfrec.options import Options
from beam_tfrec.running import runners
from beam_tfrec.running.beam_flags import beam_options
from beam_tfrec.transforms.listing import ListFiles
from tests import emulator

FOLDER = "gs://bench/images"
NAMES = {
    "numbered": lambda number, _: f"images/IMG_{number:09d}.jpg",
    "random": lambda _, rng: f"images/{rng.randbytes(16).hex()}.jpg",
}
_ITEM = b'{"name":"%b","size":"117000","generation":"1700000000000000","crc32c":"AAAAAA=="}'


def serve(port, kind, count):
    rng = random.Random(0)
    names = sorted(NAMES[kind](number, rng) for number in range(count))
    items = [_ITEM % name.encode() for name in names]

    class Listing(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            query = dict(parse_qsl((url := urlsplit(self.path)).query))
            start = bisect.bisect_left(names, query.get("startOffset", ""))
            start = int(query.get("pageToken", start))
            end = bisect.bisect_left(names, query.get("endOffset", "~"))
            stop = min(end, start + int(query.get("maxResults", 0)))
            token = json.dumps(str(stop) if stop < end else None).encode()
            body = b'{"items":[%b],"nextPageToken":%b}' % (b",".join(items[start:stop]), token)
            self.send_response(200 if url.path.endswith("/o") else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ThreadingHTTPServer.request_queue_size = 1024
    ThreadingHTTPServer(("127.0.0.1", port), Listing).serve_forever()


def page_by_page(count):
    assert sum(1 for _ in storage.walk(FOLDER)) == count


def in_ranges(count):
    """As a conversion does, with the summary for detection and the tasks for the next step."""

    def check(_, *rounds):
        assert sum(tree.found for trees in rounds for _, tree in trees) == count

    def graph(options, workers):
        @beam.ptransform_fn
        def expand(begin):
            listed = begin | ListFiles(options, spills_for(options), workers)
            return begin | beam.Impulse() | beam.Map(check, *map(beam.pvalue.AsIter, listed.trees))

        return expand()

    flags = beam_options([], None)
    runners.run(Options(input=(FOLDER,)), flags, contextlib.nullcontext, graph)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", choices=NAMES, default="numbered")
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--only", choices=("in_ranges", "page_by_page"))
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        serve(given.serve, given.names, given.count)
    port = emulator.free_port()
    server = [sys.executable, "-m", "benchmarks.listing", *sys.argv[1:], f"--serve={port}"]
    with emulator.serving(server, port) as address:
        os.environ[emulator.HOST_VARIABLE] = address
        for method in (in_ranges, page_by_page):
            if given.only in (None, method.__name__):
                with emulator.proxied(delay=0.1) as requests:
                    started = time.perf_counter()
                    method(given.count)
                    seconds = time.perf_counter() - started
                    print(f"{method.__name__}: {seconds:.1f} s, {len(requests()):,} requests")


if __name__ == "__main__":
    main()
