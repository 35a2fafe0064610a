"""The running text of a MediaWiki page, in time linear in its length whatever the markup."""

import html
import re

# Their content is no prose.
HIDDEN_ELEMENTS = (
    "ref|references|math|chem|ce|gallery|imagemap|timeline|graph|score|hiero|source|syntaxhighlight|pre|table|"
    "mapframe|maplink|templatedata|inputbox|categorytree|includeonly"
)
HIDDEN_START = re.compile(rf"<!--|<({HIDDEN_ELEMENTS}|nowiki)(?=[\s/>])[^<>]*+>", re.IGNORECASE)
BRACKET = re.compile(r"\{\{|\}\}|\[\[|\]\](?!\](?!\]))|\n[: \t]*+\{\||\n[ \t]*+\|\}(?!\})")
OPENER_OF = {"}}": "{{", "]]": "[[", "|}": "{|"}
MAX_DEPTH = 40  # MediaWiki's own limit on nested templates
MEDIA = re.compile(r"(?:file|image):|[^:]+:.*\.(?:jpe?g|png|gif|svg|tiff?|webp|og[gva]|webm|pdf|djvu|mid|wav)$", re.I)
OTHER_LANGUAGE = re.compile(r"[a-z][a-z-]{1,11}:\S")
ESCAPES = {ord(mark): f"&#{ord(mark)};" for mark in "[]{}<>'|=*_"}

# Each in turn, once the nested markup is gone.
REPLACEMENTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\[(?:https?:|ftp:|mailto:|//)[^\s\[\]]*+ ?([^\[\]\n]*+)\]", r"\1"),
        (r"''+|__[A-Z]{3,30}__", ""),
        (r"</?(?i:br|p|div|li|blockquote|hr|d[dt]|t[dhr])\b[^<>]*+>", " "),
        (r"</?[a-zA-Z][a-zA-Z0-9]*+(?:\s[^<>]*+|/)?>", ""),
        (r"\n(?:[|!][^\n]*+|-{4,}+)", "\n"),  # rows of a table that a template opened, and rules
        (r"\n[*#:;]++([^\n]*+)", r"\n\n\1\n"),
        (r"\n=++((?:[^=\n]++|=++(?![ \t]*+\n))*+)=*+", r"\n\n\1\n"),
        (r"\([\s,;]*+\)", ""),  # brackets that held only templates
    )
]


def plain_text(markup: str, category: str = "Category") -> str:
    """Paragraphs, headings and list items, parted by blank lines. `category` is the wiki's word for one.

    >>> plain_text("'''Dogs''' {{IPA|x}}are [[mammal]]s.<ref>A book</ref> [[Category:Pets]]")
    'Dogs are mammals.'
    """
    text = _without_brackets(f"\n{_without_hidden(markup)}\n", {"category", category.lower()})
    for pattern, replacement in REPLACEMENTS:
        text = pattern.sub(replacement, text)
    return html.unescape(re.sub(r"&#(?=\d{9})", "& #", text)).strip()


def _without_hidden(markup: str) -> str:
    kept, position = [], 0
    unclosed = set()
    while found := HIDDEN_START.search(markup, position):
        kept.append(markup[position : found.start()])
        position, name = found.end(), (found[1] or "").lower()
        if found[0].endswith("/>") or name in unclosed:
            continue
        if end := re.compile(rf"</{name}\s*>" if name else "-->", re.IGNORECASE).search(markup, position):
            if name == "nowiki":
                kept.append(markup[position : end.start()].translate(ESCAPES))
            position = end.end()
        else:
            unclosed.add(name)
    return "".join(kept) + markup[position:]


def _without_brackets(markup: str, categories: set[str]) -> str:
    """Drops templates and tables, and leaves of a link what a reader sees."""
    kept: list[str] = []
    opened: list[tuple[str, int]] = []  # each open bracket, and how much was kept before it
    position = 0
    for found in BRACKET.finditer(markup):
        kept.append(markup[position : found.start()])
        position, bracket = found.end(), found[0][-2:]
        if bracket not in OPENER_OF:
            opened.append((bracket, len(kept)))
            if bracket == "{|":
                kept.append("\n|")  # if it is never closed, its lines go as rows do
            continue
        for depth in range(len(opened) - 1, max(len(opened) - MAX_DEPTH, 0) - 1, -1):
            if opened[depth][0] == OPENER_OF[bracket]:
                start = opened[depth][1]
                is_link = bracket == "]]" and depth < MAX_DEPTH
                kept[start:] = [_label("".join(kept[start:]), categories) if is_link else "\n" * (bracket == "|}")]
                del opened[depth:]
                break
    return "".join(kept) + markup[position:]


def _label(link: str, categories: set[str]) -> str:
    target, bar, label = link.partition("|")
    target = target.strip()
    prefix, colon, _ = target.partition(":")
    is_category = colon and prefix.strip().lower() in categories
    if is_category or MEDIA.match(target) or (not bar and OTHER_LANGUAGE.match(target)):
        return ""
    return label if bar else target.removeprefix(":")
