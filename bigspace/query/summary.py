"""What a space holds, in words."""

from collections.abc import Sequence
from typing import Any

from bigspace.progress import duration
from bigspace.store.space import SpaceStore

FIGURES = {
    "import": {"terms": "{:,} words", "dim": "{} dimensions", "source": "from {}"},
    "parse": {"documents": "{:,} documents", "tokens": "{:,} tokens"},
    "vocabulary": {"words": "{:,} words", "terms": "{:,} terms", "duplicates": "{:,} duplicates dropped"},
    "count": {"terms": "{:,} rows", "features": "{:,} columns", "cells": "{:,} cells"},
    "score": {"cells": "{:,} cells"},
    "reduce": {
        "dim": "{} dimensions",
        "variance_explained": "{:.1%} of variance",
        "distortion": "expected distortion {:.1%}",
        "iterations": "{} iterations",
        "loss": "loss {:.6g}",
    },
}


def figures(stage: str, record: dict[str, Any]) -> str:
    found = [text.format(record[key]) for key, text in FIGURES.get(stage, {}).items() if key in record]
    return ", ".join(found) or "none"


def closing_summary(store: SpaceStore, done: Sequence[str]) -> str:
    """`done` names the stages that were worked on just now."""
    lines = [f"{store.location} is {'built' if done else 'up to date'}."]
    for stage, record in store.stages.items():
        cost = "reused"
        if stage in done and "seconds" in record:
            cost = f"{duration(record['seconds'])}, {record['peak_memory'] / 1e9:.1f} GB"
        lines.append(f"  {stage:<11}{cost:<22}{figures(stage, record)}")
    return "\n".join(lines + [note for record in store.stages.values() for note in record.get("notes", [])])


def describe(store: SpaceStore) -> dict[str, Any]:
    """The main facts as one flat mapping: the corpus, each stage's figures, and the settings."""
    facts: dict[str, Any] = {
        "space": store.location.url,
        "format_version": store.attributes["format_version"],
        "corpus": store.attributes.get("corpus", {}).get("location"),
        "stages": ", ".join(store.stages),
    }
    for stage, record in store.stages.items():
        shown = [*FIGURES.get(stage, {}), "min_count", "subsample", "passes", "seconds", "notes"]
        facts |= {f"{stage}.{key}": record[key] for key in shown if record.get(key) not in (None, [])}
    return facts | {f"config.{key}": value for key, value in _settings(store.attributes["config"]).items()}


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    if not config:  # imported vectors
        return {}
    from bigspace.config import Config

    main = {"parse.level", "terms.unit", "context.kind", "score.measure", "reduce.method"}
    if isinstance(config["context"], dict) and config["context"]["kind"] == "window":
        main |= {"context.left", "context.right", "context.weights"}
    defaults = Config().to_dict()
    shown = {}
    for section in ("corpus", "parse", "terms", "features", "context", "select", "score", "reduce"):
        several = isinstance(config[section], list)
        for number, table in enumerate(config[section] if several else [config[section]]):
            for key, value in table.items():
                if f"{section}.{key}" in main or (value or None) != (defaults[section].get(key) or None):
                    long = isinstance(value, list) and len(value) > 12
                    shown[f"{section}{f'.{number}' * several}.{key}"] = f"{len(value)} entries" if long else value
    return shown
