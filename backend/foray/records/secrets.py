"""Blanking API keys, tokens and passwords, so that no result carries them."""

import re
from typing import Any

HIDDEN = "[hidden]"

_ALWAYS = {
    *("password", "passwd", "pwd", "passphrase", "pgpassword", "secret", "credential"),
    *("apikey", "apitoken", "accesskey", "secretkey", "authtoken", "authorization", "webhook"),
}
_WHEN_QUALIFIED = {"key", "token", "pass"}
"""In RL these are mostly innocent, as in `obs_key`, `eos_token` and `forward_pass`."""
_QUALIFIERS = {
    *("access", "account", "admin", "api", "auth", "bearer", "bot", "client", "encryption"),
    *("license", "oauth", "private", "refresh", "secret", "session", "signing", "ssh", "user"),
    *("anthropic", "aws", "azure", "clearml", "comet", "db", "discord", "foray", "gh", "github"),
    *("gitlab", "hf", "hub", "huggingface", "kaggle", "mlflow", "neptune", "openai", "redis"),
    *("s3", "slack", "smtp", "telegram", "wandb"),
}
_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*")
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.+/=:-]{20,}")
_URL_PASSWORD = re.compile(r"""(://[^\s/:@\[]*:)(?!\d*[/?,])(?:(?!://)[^\s"'])+@""")
_URL_TOKEN = re.compile(r"(https?://)[\w.-]{20,}@")
_ASSIGNMENT = re.compile(
    r"""
    (?<![\w.-]) (?P<flag>--)?
    (?P<name>[\w.-]{0,80}? (?:key|token|secret|pass|passw(?:or)?d|passphrase|pwd|authorization))
    (?: ["']?\ ?=\ ? | ["']:\ ? | (?(flag)\ (?!-)|(?!)) )
    (?P<quote>["'])? (?P<value>(?(quote)[^"'\n]+|[^\s&,;)}"']+))
    """,
    re.IGNORECASE | re.VERBOSE,
)


def blank_secrets(value: Any, name: str = "") -> Any:
    """JSON values with each secret replaced by `HIDDEN`. `name` is what the value is stored under.

    A secret is a value under a name such as `wandb_api_key`, or is part of a text: the password of
    a URL, or an assignment such as ``--api-key=…``. Lists and mappings keep their shape.
    """
    if isinstance(value, dict):
        within = _is_secret(name, "")
        return {
            key: blank_secrets(item, name if within else f"{name}.{key}")
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            blank_secrets(item, str(before) if _is_flag(before) and not _is_flag(item) else name)
            for before, item in zip([None, *value], value, strict=False)
        ]
    if isinstance(value, str):
        return HIDDEN if value and _is_secret(name, value) else _blank_text(value)
    # A password may be all digits, but a number that is called a token or a secret is an index.
    is_number = isinstance(value, int) and not isinstance(value, bool)
    return HIDDEN if is_number and name.lower().endswith(("password", "passwd")) else value


def _is_flag(item: Any) -> bool:
    return isinstance(item, str) and item.startswith("--") and "=" not in item


def _is_secret(name: str, value: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name[-200:])]
    if words[-2:] in (["key", "id"], ["webhook", "url"]):
        words.pop()
    *others, last = words or [""]
    last = last if last in _WHEN_QUALIFIED else last.removesuffix("s")
    if last in _WHEN_QUALIFIED and others and others[-1] in _QUALIFIERS:
        return True
    if last == "token":
        alone = name.rpartition(".")[2].strip("-").lower() == "token"
        return bool(value and (alone or _LOOKS_RANDOM.fullmatch(value)))
    return last in _ALWAYS


def _blank_text(text: str) -> str:
    text = _URL_PASSWORD.sub(rf"\1{HIDDEN}@", text)
    return _ASSIGNMENT.sub(_blank_assignment, _URL_TOKEN.sub(rf"\1{HIDDEN}@", text))


def _blank_assignment(match: re.Match[str]) -> str:
    if match["value"] in ("None", "null") or not _is_secret(match["name"], match["value"]):
        return match[0]
    return match[0][: match.start("value") - match.start()] + HIDDEN
