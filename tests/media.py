"""Videos, rasters and a camera on loopback, made for the tests."""

import base64
import io
import struct
import threading
import time
from contextlib import contextmanager
from fractions import Fraction
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler

import av
import numpy as np
import rasterio
from PIL import Image
from rasterio.windows import Window

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 499_000, 0, -0.5, 5_001_000)}


def write_video(path, frames, times=None, codec="libx264", prepare=lambda track: None):
    """At 10 frames a second, unless `times` are given."""
    with av.open(str(path), "w") as container:
        settings = {"preset": "ultrafast", "crf": "12", "g": "10", "bf": "2"}
        track = container.add_stream(codec, 10, settings if codec == "libx264" else {})
        tick = Fraction(1, 1000 if times else 10)
        track.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        track.codec_context.time_base = tick
        for number, pixels in enumerate(frames):
            if not number:
                track.codec_context.height, track.codec_context.width = pixels.shape[:2]
                prepare(track)
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = round(times[number] * 1000) if times else number, tick
            container.mux(track.encode(frame))
        container.mux(track.encode())
    return path


def write_raster(path, size, shapes=(), value=255, fill=None, **profile):
    """Tiled, and sparse unless `fill` gives its pixels as (bands, height, width)."""
    usual = {"count": 3, "dtype": "uint8", "tiled": True, "sparse_ok": True, "compress": "deflate"}
    if fill is not None:
        usual |= {"count": len(fill), "dtype": fill.dtype}
    with rasterio.open(path, "w", "GTiff", *size, **usual | UTM | profile) as raster:
        if fill is not None:
            raster.write(fill)
        for x1, y1, x2, y2 in shapes:
            patch = np.full((raster.count, y2 - y1, x2 - x1), value, raster.dtypes[0])
            raster.write(patch, window=Window(x1, y1, x2 - x1, y2 - y1))
    return path


@contextmanager
def camera(picture_at, rate=20, frames_a_connection=None, tls=None):
    """Motion JPEG over HTTP. `picture_at` takes the seconds since the start. Gives HOST:PORT."""
    start, stopped = time.monotonic(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            for _ in range(frames_a_connection or 10**9):
                Image.fromarray(picture_at(time.monotonic() - start)).save(
                    file := io.BytesIO(), "JPEG"
                )
                head = (
                    f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {file.tell()}\r\n\r\n"
                )
                self.wfile.write(head.encode() + file.getvalue() + b"\r\n")
                if stopped.wait(1 / rate):
                    return

    with serving(Handler, tls) as host:
        try:
            yield host
        finally:
            stopped.set()


@contextmanager
def rtsp_camera(clip, login):
    """Plays an MPEG-TS file once to whoever gives `login`, in RTP packets over TCP."""
    stream, secret = clip.read_bytes(), f"Basic {base64.b64encode(login.encode()).decode()}"
    description = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:track\r\n"

    class Handler(StreamRequestHandler):
        def handle(self):
            while request := self.rfile.readline():
                asked, body = parse_headers(self.rfile), description * (b"DESCRIBE" in request)
                status = "200 OK" if asked["Authorization"] == secret else "401 Unauthorized"
                self.wfile.write(
                    f"RTSP/1.0 {status}\r\nCSeq: {asked['CSeq']}\r\nSession: 1\r\n"
                    'WWW-Authenticate: Basic realm="camera"\r\n'
                    "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
                for number in range(len(stream) // 188 * request.startswith(b"PLAY")):
                    head = struct.pack(">cBHBBHII", b"$", 0, 200, 0x80, 33, number, number, 1)
                    self.wfile.write(head + stream[number * 188 :][:188])

    with serving(Handler) as host:
        yield host


@contextmanager
def serving(handler, tls=None):
    """Gives HOST:PORT."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # the viewer has left
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
