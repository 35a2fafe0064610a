"""Plans and submits a space from Common Crawl (https://commoncrawl.org/), with the settings in web-crawl.toml.

    python jobs/web_crawl.py CC-MAIN-2024-22 s3://my-bucket/web.zarr --files 1000 --scheduler tls://head:8786

The files are a seeded sample of the crawl, and a larger sample begins with the smaller one. So the same command
resumes, and one with more --files parses only those that are new.
"""

import argparse
import random
import sys
from pathlib import Path

import fsspec

import bigspace

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("crawl", help="the name of a crawl")
parser.add_argument("output", help="the space to write, at a path or URL that every worker sees")
parser.add_argument("--files", type=int, default=100, help="how many WET files to read")
parser.add_argument("--source", default="https://data.commoncrawl.org", help="or s3://commoncrawl, or a mirror")
parser.add_argument("--config", default=Path(__file__).with_name("web-crawl.toml"))
parser.add_argument("--scheduler", help="the address of a running Dask scheduler")
parser.add_argument("--plan-only", action="store_true", help="print the estimates and stop")
given = parser.parse_args()

try:
    with fsspec.open(f"{given.source}/crawl-data/{given.crawl}/wet.paths.gz", "rt", compression="gzip") as listing:
        paths = listing.read().split()
    random.Random(0).shuffle(paths)
    files = [f"{given.source}/{path}" for path in paths[: given.files]]

    plan = bigspace.plan(files, given.output, given.config, scheduler=given.scheduler)
    for name, value in plan.figures().items():
        print(f"{name:<26}{value:>20,}")
    plan.check()
    if not given.plan_only:
        submitted = bigspace.submit(files, given.output, given.config, scheduler=given.scheduler)
        print(f"Submitted. It logs to {submitted['log']}. Follow it with: bigspace status {given.output}")
except (bigspace.BigspaceError, OSError) as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
