"""Each peer as a script of its own, so that it is timed as a whole process and imports only what it needs."""
