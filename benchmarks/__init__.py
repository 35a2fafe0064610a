"""bigspace and its peers, timed side by side. docs/performance.md has the commands and the results."""
