"""What a call does to the world outside, judged by its name, and when two calls are one.

A mock shows nothing but the call itself. So where the name does not tell, the call is `UNCLEAR`,
and a difference in it gives `unknown`: neither a finding nor a pass.
"""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple


class Role(Enum):
    READS = auto()
    LOCKS = auto()  # it matters to what happens next, but is no part of the end state
    SETTLES = auto()  # like PUT or DELETE: a second call changes nothing more
    ADDS = auto()  # like POST: each call counts
    SENDS = auto()  # a Celery message that nobody runs here
    UNCLEAR = auto()


class Act(NamedTuple):
    subject: str  # what is counted: "mails", "calls to gateway.charge"
    role: Role
    identity: str | None = None  # acts with one subject and one identity count once
    place: str = ""
    noun: str = ""  # "refund", for both `Refund.list` and `Refund.create`


VERBS = {
    Role.READS: """get list fetch retrieve read load find search query lookup look is has can exists
        count head describe download filter all first select check verify validate parse render
        format build compute calculate now utcnow today time sleep uuid uuid4 random json status
        raise open close connect login quit starttls ehlo debug info warning warn error exception
        critical log capture_exception capture_message print client resource session begin
        token authenticate ping prepare url path name""",
    Role.LOCKS: "acquire release lock unlock setnx expire commit rollback flush",
    Role.SETTLES: """put set delete remove update upsert patch save store upload write index clear
        invalidate purge cancel disable enable activate deactivate revoke mark ensure destroy""",
    Role.ADDS: """send sendmail post create charge refund pay payout transfer capture publish notify
        emit mail email sms push add append insert submit enqueue dispatch deliver ship issue
        debit credit deposit withdraw increment incr decrement decr book reserve place
        produce trigger track invite register grant award bill alert""",
}
ROLES = {verb: role for role, verbs in VERBS.items() for verb in verbs.split()}
METHODS = {"GET": Role.READS, "HEAD": Role.READS, "OPTIONS": Role.READS, "POST": Role.ADDS}
POSTS_THAT_READ = re.compile(r"(?i)/(token|access_token|search|_search|query|validate|verify)/?$")
BOOKKEEPING = re.compile(r"(?i)(^|[._])(log|logger|logging|metrics?|statsd|stats|sentry\w*)\.")
STORES = re.compile(r"(?i)(cache|lock|redis)\w*\.(add|set|delete)$")
GUARDS = re.compile(
    r"(?i)(^|[._])(objects|session|query|exists|already|is|has|seen|claim|acquire|lock)([._]|$)"
    r"|(cache|redis)\w*\.(get|add|set|setnx)$"
)
HTTP_SESSION = re.compile(
    r"requests\.|session\.(get|post|put|patch|(prepare_)?request|send|mount)$"
)
SWITCHES = re.compile(r"(?i)enabled|active|flag|feature|perm|valid|configured|allowed|available")
KEY = re.compile(r"(?i)idempoten|dedup|paypal-request-id|client_?(request_?)?token|(^|_)key$")
NOT_A_KEY = re.compile(
    r"(?i)(api|secret|private|public|access|routing|template|partition|project|issue|cache"
    r"|session|license|signing|sort|collapse)[_-]?key$"
)
KEY_IN_TEXT = re.compile(r"(?i)(?:idempoten|dedup)\w*\\?[\"']?\s*[:=]\s*\\?[\"']?([^\"'&,}\\]+)")
ID = re.compile(r"(?<=/)[^/]*\d[^/]*\d[^/]*|(?<=/)\d")


def of_request(method: str, address: str, sent: Mapping[str, Any]) -> Act:
    """`address` is a host and a path."""
    role = METHODS.get(method, Role.SETTLES)
    if role is Role.ADDS and POSTS_THAT_READ.search(address):
        role = Role.READS
    elif role is Role.ADDS and address.rstrip("/").endswith("graphql"):
        role = Role.ADDS if "mutation" in str(sent.get("body")) else Role.READS
    path = ID.sub("*", address)
    identity = key_in(sent) or (address if role is Role.SETTLES else None)
    noun = path.rstrip("/*").rpartition("/")[2] if "/" in path.strip("/*") else ""
    return Act(f"{method} {path}", role, identity, noun=noun.removesuffix("s"))


def of_function(name: str, arguments: Mapping[str, Any]) -> Act:
    owner, _, function = name.rpartition(".")
    words = _words(function) or [""]
    role = ROLES.get(function) or ROLES.get(words[0]) or ROLES.get(words[-1], Role.UNCLEAR)
    if "_or_create" in function:
        role = Role.SETTLES
    if function[:1].isupper() or BOOKKEEPING.search(name):  # a class, or a log
        role = Role.READS
    elif STORES.search(name):
        role = Role.LOCKS
    is_kafka = "produce" in name.lower()  # whose `key` only chooses a partition
    identity = key_in({k: v for k, v in arguments.items() if not (is_kafka and k == "key")})
    if role is Role.SETTLES and not identity:
        identity = _text(next(iter(arguments.values()), ""))
    nouns = words[1:] or _words(owner.rpartition(".")[2] if "." in owner else "") or words
    noun = next(iter(nouns)).removesuffix("s")
    return Act(f"calls to {name}", role, identity, noun=noun)


def may_be_a_guard(name: str) -> bool:
    """A mock of a guard, a lock or the database forgets the first copy, and lets the second in."""
    is_other = HTTP_SESSION.search(name) or BOOKKEEPING.search(name) or SWITCHES.search(name)
    return bool(GUARDS.search(name)) and not is_other


def key_in(value: Any, depth: int = 3) -> str | None:
    """The idempotency key among a call's arguments, headers or body."""
    if isinstance(value, str | bytes):
        found = KEY_IN_TEXT.search(str(value))
        return found[1] if found else None
    if not (isinstance(value, Mapping) and depth):
        return None
    for name, each in value.items():
        if each and KEY.search(str(name)) and not NOT_A_KEY.search(str(name)):
            return _text(each)
    return next(filter(None, (key_in(each, depth - 1) for each in value.values())), None)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Za-z][a-z0-9]*", name)]


def _text(value: Any) -> str:
    """An object's own `repr` could query the database, or hold its address."""
    is_plain = type(value).__module__ in ("builtins", "uuid", "pathlib", "decimal")
    return str(value) if is_plain else type(value).__name__
