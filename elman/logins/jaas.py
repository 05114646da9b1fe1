"""Reads a value of `sasl.jaas.config` by the rules of Kafka's own parser, which differ from a shell's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""
    [\0-\x20]+ | /\*.*?(?:\*/|\Z) | /[^\r\n]*     # Between words, even a single slash starts a comment.
    | (?P<quote>["']) (?P<quoted>(?:\\.|(?!(?P=quote))[^\\\r\n])*) (?:(?P=quote)|\\\Z)?
    | (?P<word>[A-Za-z_$\xa0-\U0010ffff][A-Za-z0-9._$\xa0-\U0010ffff-]*)
    | (?P<sign>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)", re.DOTALL)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_FLAGS = ("REQUIRED", "REQUISITE", "SUFFICIENT", "OPTIONAL")
_SHAPE = 'write it as MODULE required name="value" name="value";'


@dataclass(frozen=True, slots=True)
class JaasLogin:
    module: str
    options: dict[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class _Token:
    text: str | None = None
    sign: str | None = None


_END = _Token()


def parse_jaas(line: str) -> JaasLogin:
    """Raises ValueError, which quotes nothing, because any part of a broken line may be the password."""
    tokens = _tokens(line)
    module, flag = next(tokens, _END).text, next(tokens, _END).text
    if module is None or flag is None or flag.upper() not in _FLAGS:
        raise ValueError(f"it does not begin with a login module and `required`; {_SHAPE}")
    options: dict[str, str] = {}
    while (name := next(tokens, _END)).sign != ";":
        if name is _END:
            raise ValueError("it does not end in a semicolon; is a quote left open?")
        sign, value = next(tokens, _END).sign, next(tokens, _END).text
        if name.text is None or sign != "=" or value is None:
            raise ValueError(
                f"option {len(options) + 1} has no value, or its quotes are missing or misplaced; {_SHAPE}"
            )
        options[name.text] = value
    if next(tokens, _END) is not _END:
        raise ValueError("something follows its semicolon; a client has exactly one login module")
    return JaasLogin(module, options)


def _tokens(line: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(line):
        if match["quote"]:
            yield _Token(_ESCAPE.sub(_unescaped, match["quoted"]))
        elif match["word"] or match["sign"]:
            yield _Token(match["word"], match["sign"])


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[1]
    return chr(int(text, 8)) if text[0] in "01234567" else _CONTROLS.get(text, text)
