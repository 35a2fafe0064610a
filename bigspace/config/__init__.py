"""One typed model of all settings, and reading it from files, presets and overrides."""

from bigspace.config.cluster import ClusterConfig
from bigspace.config.corpus import CorpusConfig, ParseConfig
from bigspace.config.counting import ContextConfig, SelectConfig, TermsConfig, WordsConfig
from bigspace.config.loading import ConfigLike, fingerprint, load_config, presets
from bigspace.config.model import Config
from bigspace.config.reduction import ReduceConfig
from bigspace.config.scoring import ScoreConfig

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
