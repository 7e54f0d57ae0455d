"""A person on MCE's pages, with no more of a browser than its cookies."""

import re

import httpx

from harness.provider import Provider
from harness.stack import Stack


class Visitor:
    def __init__(self, stack: Stack, provider: Provider, name: str) -> None:
        self.stack, self.provider, self.name = stack, provider, name
        self.token = provider.token(name)
        self.cookies: dict[str, str] = {}

    def open(self, url: str, form: dict[str, str] | None = None) -> httpx.Response:
        self.provider.visitor = self.name
        while True:
            headers = {"Cookie": "; ".join(map("=".join, self.cookies.items()))}
            headers["Origin"] = self.stack.url.removesuffix("/mcp")
            method = "POST" if form else "GET"
            page = self.stack.http.request(method, url, data=form, headers=headers)
            for cookie in page.headers.get_list("Set-Cookie"):
                name, _, value = cookie.split(";")[0].partition("=")
                self.cookies[name] = value
            if not page.has_redirect_location:
                return page
            url, form = page.headers["Location"], None

    def press(self, button: str, **fields: str) -> httpx.Response:
        """On the page of connections."""
        url = self.stack.url + "?page=connect"
        token = re.findall(r'name="token" value="(\w+)', self.open(url).text)[0]
        return self.open(url, {"token": token, "do": button} | fields)
