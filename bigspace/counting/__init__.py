"""From a parsed corpus to vocabularies and co-occurrence counts."""
