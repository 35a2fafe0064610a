"""From raw files to the parsed corpus: finding, splitting, reading, annotating, and the token table."""
