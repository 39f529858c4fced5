"""Convert grammars/comat.lark to GBNF, which llama.cpp accepts in the `grammar` field of a request."""

import re

_STRING_LITERAL = r'"(?:\\.|[^"\\])*"'
_LARK_TOKEN = re.compile(
    rf"(?P<string>{_STRING_LITERAL})|(?P<comment>//.*)|/(?P<pattern>(?:\\.|[^/\\])+)/"
    r"| *~ *(?P<min_count>\d+) *\.\. *(?P<max_count>\d+)|(?P<name>[A-Za-z_]+)(?P<defined>:)?"
)
_REGEX_TOKEN = re.compile(r"(?P<characters>\[[^\]]+\])|(?P<operator>\{[\d,]+\}|[()|?*+])|\\?(?P<literal>.)")


def convert_lark_to_gbnf(lark_grammar: str) -> str:
    """Return `lark_grammar` in GBNF. Only the syntax of comat.lark is supported: one-line rules and simple regexes."""
    return "".join(
        f"{line}\n" for line in _LARK_TOKEN.sub(_convert_lark_token, lark_grammar).splitlines() if line.strip()
    )


def _convert_lark_token(token: re.Match[str]) -> str:
    if token["pattern"]:
        return f"({_REGEX_TOKEN.sub(_convert_regex_token, token['pattern'])})"
    if token["min_count"]:
        return f"{{{token['min_count']},{token['max_count']}}}"
    if name := token["name"]:
        return ("root" if name == "start" else name.replace("_", "-")) + (" ::=" if token["defined"] else "")
    return token["string"] or ""


def _convert_regex_token(token: re.Match[str]) -> str:
    if token["characters"]:
        return token["characters"].replace(r"\s", r" \t\r\n")
    return token["operator"] or f'"{token["literal"]}"'
