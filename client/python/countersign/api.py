"""Authenticated requests, retried while the server is away or busy."""

import base64
import json
import os
import random
import re
import ssl
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass

from .refusal import Problem

_ANSWER_TIMEOUT = 30


class Api:
    def __init__(self, url: str, key: str, patience: float) -> None:
        self._url = urlsplit(url.strip().rstrip("/"))
        self._key = key.strip()
        self._patience = patience
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError(f"{url!r} is not the URL of a Countersign server, such as http://127.0.0.1:8080")
        if not re.fullmatch("[!-~]+", self._key):
            raise ValueError("there is no usable API key: set COUNTERSIGN_API_KEY")
        self._proxy = _proxy_for(self._url)

    def send(self, path: str, body: str | None = None, idempotency_key: str = "", hold: float = 0) -> Any:
        """A body makes it a POST, which is repeated only with a key. The server may hold its answer back."""
        repeatable = body is None or idempotency_key
        give_up = time.monotonic() + self._patience
        backoff = 0.05
        while True:
            try:
                return self._attempt(path, body, idempotency_key, _ANSWER_TIMEOUT + hold)
            except Exception as error:
                pause = max(random.uniform(backoff / 2, backoff), getattr(error, "retry_after", 0))
                if not repeatable or not is_transient(error) or time.monotonic() + pause > give_up:
                    raise
            time.sleep(pause)
            backoff = min(2 * backoff, 1)

    def _attempt(self, path: str, body: str | None, idempotency_key: str, timeout: float) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        if idempotency_key:
            headers["Idempotency-Key"] = idempotency_key
        payload = None if body is None else body.encode()
        with closing(self._connection(timeout)) as connection:
            connection.request("GET" if body is None else "POST", self._url.path + path, payload, headers)
            response = connection.getresponse()
            answer = _as_object(response.read())
        if response.status // 100 == 2 and answer:
            return answer
        retry_after = response.getheader("Retry-After", "")
        raise Problem(
            response.status,
            answer.get("code", "unexpected_answer"),
            answer.get("detail", f"{self._url.netloc} answered {response.status}, but not as Countersign does."),
            int(retry_after) if retry_after.isdecimal() else 0,
        )

    def _connection(self, timeout: float) -> HTTPConnection:
        if not (proxy := self._proxy):
            connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
            return connect(self._url.netloc, timeout=timeout)
        login = base64.b64encode(f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()).decode()
        headers = {"Proxy-Authorization": f"Basic {login}"} if proxy.username else {}
        connection = HTTPSConnection(proxy.hostname or "", proxy.port or 80, timeout=timeout)
        connection.set_tunnel(self._url.netloc, headers=headers)
        return connection


def _proxy_for(server: SplitResult) -> SplitResult | None:
    """The proxy that HTTPS_PROXY and NO_PROXY choose. This machine is always reached directly."""
    address = (os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy", "")).strip()
    if server.scheme != "https" or not address or server.hostname == "localhost" or proxy_bypass(server.netloc):
        return None
    exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy", "")
    for entry in ["127.0.0.0/8", "::1", *exempt.split(",")]:
        with suppress(ValueError):  # one of the two is a name
            if ip_address(server.hostname or "") in ip_network(entry.strip(), strict=False):
                return None
    proxy = urlsplit(address if "://" in address else f"http://{address}")
    if proxy.scheme != "http" or not proxy.hostname:
        raise ValueError("HTTPS_PROXY is not the URL of an HTTP proxy, such as http://proxy.example.com:3128")
    return proxy


def is_transient(error: Exception) -> bool:
    """Whether the same request may succeed later."""
    if isinstance(error, Problem):
        return error.status >= 500 or error.status == 408 or (error.status == 429 and error.code != "limit_exceeded")
    return isinstance(error, OSError | HTTPException) and not isinstance(error, ssl.SSLCertVerificationError)


def _as_object(text: bytes) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
