"""Reading pages and sending their forms, as a browser with no JavaScript would."""

import re
from html import unescape
from html.parser import HTMLParser

from werkzeug.datastructures import MultiDict


class Page(HTMLParser):
    def __init__(self, client, response):
        super().__init__()
        self.client, self.status, self.html = client, response.status_code, response.text
        self.path, self.address = response.request.path, response.request.full_path
        self.forms, self.links = [], []
        self.buttons, self.searches = [], []  # with an address of their own; sent by GET
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        if tag == "a":
            self.links.append(named)
        elif tag == "form":
            action = named.get("action", self.address)
            self.forms.append((action if "method" in named else "", MultiDict()))
            if "method" not in named:
                self.searches.append((action, self.forms[-1][1]))
        elif tag == "button" and "formaction" in named:
            self.buttons.append((named["formaction"], self.forms[-1][1]))
        elif tag == "input" and (named.get("type") != "radio" or "checked" in named):
            self.forms[-1][1].add(named["name"], named.get("value", ""))

    @property
    def text(self):
        return " ".join(unescape(re.sub(r"<[^>]+>", "", self.html)).split())

    @property
    def timeline(self):
        """Each step's and undo's mark, by its label."""
        entries = re.findall(r'<li class="(\w+)">\s*<svg.*?<strong>(.*?)</strong>', self.html, re.S)
        return {label: mark for mark, label in entries}

    @property
    def next_page(self):
        return next((link["href"] for link in self.links if link.get("rel") == "next"), None)

    @property
    def previous_page(self):
        return next((link["href"] for link in self.links if link.get("rel") == "prev"), None)

    def submit(self, ending, to=None, **typed):
        """Send the first form whose address ends so, and follow the reply."""
        posted = self.forms + self.buttons
        form = next(each for each in posted + self.searches if _path(each[0]).endswith(ending))
        action, fields = form
        fields = fields.copy()
        for name, value in typed.items():
            fields.setlist(name, value if isinstance(value, list) else [value])
        if form not in posted:
            return _follow(self.client, self.client.get, action, query_string=fields)
        return _follow(self.client, self.client.post, to or action, data=fields)


def visit(client, path):
    return _follow(client, client.get, path)


def log_in(shop):
    return visit(shop.client, "/ops").submit("/login", token=shop.ops_token)


def _path(address):
    return address.partition("?")[0]


def _follow(client, send, path, **options):
    response = send(path, headers={"Accept": "text/html"}, **options)
    if response.status_code == 303:
        return visit(client, response.location.partition("#")[0])
    return Page(client, response)
