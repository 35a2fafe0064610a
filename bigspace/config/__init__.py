"""One typed model of all settings, and reading it from files, presets and overrides."""

from bigspace.config.loading import ConfigLike, fingerprint, load_config, presets
from bigspace.config.model import (
    ClusterConfig,
    Config,
    ContextConfig,
    CorpusConfig,
    ParseConfig,
    ReduceConfig,
    ScoreConfig,
    SelectConfig,
    TermsConfig,
    WordsConfig,
)

__all__ = [
    "ClusterConfig",
    "Config",
    "ConfigLike",
    "ContextConfig",
    "CorpusConfig",
    "ParseConfig",
    "ReduceConfig",
    "ScoreConfig",
    "SelectConfig",
    "TermsConfig",
    "WordsConfig",
    "fingerprint",
    "load_config",
    "presets",
]
