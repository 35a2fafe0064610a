"""Telling a test set's task from its layout, and reading files that belong together."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from bigspace.errors import BigspaceError, unknown
from bigspace.evaluation import analogy, choice, clustering, norms, ratings, relations, thesaurus
from bigspace.evaluation import free_association as free
from bigspace.evaluation import reverse_association as reverse
from bigspace.evaluation.base import Dataset
from bigspace.evaluation.options import Options
from bigspace.evaluation.source import Source
from bigspace.store.location import Location, Path

Files = Path | Sequence[Path]

# How to know each task's files, and how to read them. The first that fits wins.
TASKS: dict[str, tuple[Callable[[Source], bool], Callable[[Source], Any]]] = {
    "analogy": (analogy.is_analogy, analogy.read_analogy),
    "thesaurus": (thesaurus.is_thesaurus, thesaurus.read_thesaurus),
    "free_association": (
        lambda file: free.is_free_association(file) or norms.is_norms(file),
        free.read_free_association,
    ),
    "reverse_association": (reverse.is_reverse_association, reverse.read_reverse_association),
    "choice": (choice.is_choice, choice.read_choice),
    "priming": (ratings.is_priming, ratings.read_priming),
    "clustering": (clustering.is_clustering, clustering.read_clustering),
    "relations": (relations.is_relations, relations.read_relations),
    "ratings": (ratings.is_ratings, ratings.read_ratings),
}
ASSOCIATION = ("free_association", "reverse_association")
NOT_TEST_SETS = (".", "readme", "licen", "copying")


def read(files: Files, options: Options) -> Sequence[Dataset | norms.Norms]:
    if options.task and options.task not in TASKS:
        raise unknown("task", options.task, TASKS)
    paths = list_files(files)
    found: list[Any] = []
    usf, primes = [], []
    for path, name in zip(paths, short_names(paths), strict=True):
        source = Source(path, name, options)
        if norms.is_usf(source):
            if options.task not in (None, *ASSOCIATION):
                raise BigspaceError(f"{path} holds association norms. Choose the task {' or '.join(ASSOCIATION)}.")
            usf.append(source)
            continue
        task = options.task or _task_of(source)
        if task in ("choice", "priming") and ratings.is_priming(source):
            primes.append(source)
            found += [ratings.read_priming(source)] if task == "priming" and ratings.has_times(source) else []
        elif task in ASSOCIATION and norms.is_norms(source):
            found.append(norms.read_norms(source))
        else:
            found += made if isinstance(made := TASKS[task][1](source), list) else [made]
    found += choice.priming_choice(primes) + ([norms.read_usf(usf)] if usf else [])
    if not found:
        raise BigspaceError("A choice between primes needs one list of related primes and one of unrelated primes.")
    return relations.with_training(found)


def _task_of(source: Source) -> str:
    for task, (fits, _) in TASKS.items():
        if fits(source):
            return task
    raise BigspaceError(
        f"Cannot tell the task from the layout of {source.path}. Name it with --task: {', '.join(TASKS)}."
    )


def list_files(files: Files) -> list[str]:
    """The files, and those in the folders, each once."""
    paths: dict[Location, str] = {}
    for path in [files] if isinstance(files, str | os.PathLike) else files:
        location = Location.of(path)
        if not location.fs.isdir(location.path):
            paths.setdefault(location, os.fspath(path))
        elif (location / "zarr.json").exists():
            raise BigspaceError(f"{path} is a space, not a test set. To compare spaces, use --against {path}.")
        else:
            names = [name for name in location.names() if not name.lower().startswith(NOT_TEST_SETS)]
            if not names:
                raise BigspaceError(f"The folder {path} has no test sets.")
            paths |= {Location.of(inner): inner for inner in list_files([os.path.join(path, name) for name in names])}
    if not paths:
        raise BigspaceError("Give at least one test set.")
    return list(paths.values())


def short_names(paths: Sequence[str]) -> list[str]:
    """The last part of each path, or the whole where that would not tell two apart."""
    names = [os.path.basename(path.rstrip("/")) for path in paths]
    names = [name if names.count(name) == 1 else path for name, path in zip(names, paths, strict=True)]
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        names[place] += f" ({seen[name]})" * (seen[name] > 1)
    return names
