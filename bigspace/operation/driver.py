"""The process that runs a submitted build. It reads its settings from standard input."""

import json
import signal
import sys

from bigspace.errors import RESUME, BigspaceError
from bigspace.pipeline import build


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how a batch system ends a job
    order = json.load(sys.stdin)
    try:
        build(config=order["config"], until=order["until"])
    except BigspaceError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(f"Interrupted. {RESUME}")


if __name__ == "__main__":
    main()
