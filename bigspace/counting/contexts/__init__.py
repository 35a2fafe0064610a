"""The kinds of context. Windows have a kernel of their own; any other kind is a function that lists events."""

from bigspace.counting.contexts import dependency, pair_pattern, region, triples
from bigspace.counting.contexts.events import EventKind

EVENT_KINDS: dict[str, EventKind] = {
    "region": region.KIND,
    "dependency": dependency.KIND,
    "pair_pattern": pair_pattern.KIND,
    "triples": triples.KIND,
}
