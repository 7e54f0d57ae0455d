"""A Unix socket in front of the Docker engine, which a test can cut."""

import contextlib
import socket
import threading

ENGINE = "/var/run/docker.sock"


class EngineProxy:
    def __init__(self, path):
        self.path = path
        self.url = f"unix://{path}"
        self._listener = None
        self._open = set()
        self._lock = threading.Lock()

    def connect(self):
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.path))
        self._listener.listen(128)
        self._start(self._accept, self._listener)

    def cut(self):
        """Close the socket, and every connection through it."""
        with self._lock:
            if self._listener:
                self.path.unlink()
                for end in (self._listener, *self._open):
                    self._shut(end)
            self._listener = None

    @staticmethod
    def _start(target, *args):
        thread = threading.Thread(target=target, args=args, daemon=True)
        thread.start()
        return thread

    @staticmethod
    def _shut(end, how=socket.SHUT_RDWR):
        with contextlib.suppress(OSError):
            end.shutdown(how)

    def _accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                self._start(self._serve, listener, listener.accept()[0])

    def _serve(self, listener, client):
        with client, socket.socket(socket.AF_UNIX) as engine:
            with self._lock:
                if listener is not self._listener:
                    return
                engine.connect(ENGINE)
                self._open |= {client, engine}
            back = self._start(self._copy, engine, client)
            self._copy(client, engine)
            back.join()
            with self._lock:
                self._open -= {client, engine}

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        self._shut(sink, socket.SHUT_WR)
