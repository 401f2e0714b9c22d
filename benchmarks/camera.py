"""A camera on loopback: plays the clips that it is given, in a loop, as MPEG-TS over HTTP."""

import itertools
import sys
import time
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, HTTPServer

import av

from benchmarks.composed import RATE


class Camera(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        start, numbers = time.monotonic(), itertools.count()
        with av.open(sys.argv[1]) as first, av.open(self.wfile, "w", "mpegts") as out:
            track = out.add_stream_from_template(first.streams.video[0])
            for path in itertools.cycle(sys.argv[1:]):
                with av.open(path) as clip:
                    for packet in filter(lambda each: each.size, clip.demux(video=0)):
                        packet.pts = packet.dts = number = next(numbers)
                        packet.stream, packet.duration = track, 1
                        packet.time_base = Fraction(1, RATE)
                        time.sleep(max(0, start + number / RATE - time.monotonic()))
                        out.mux(packet)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        server.handle_error = lambda *_: None  # the viewer has left
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        server.serve_forever()
