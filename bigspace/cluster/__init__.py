"""Getting a Dask client: the caller's, or one for a running scheduler, a batch system or a local cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import dask
from distributed import Client

from bigspace.cluster.batch import batch_client, batch_size
from bigspace.cluster.local import local_client, local_size
from bigspace.cluster.preflight import Needs, check_scheduler, check_workers
from bigspace.cluster.remote import remote_client
from bigspace.config import ClusterConfig
from bigspace.progress import Reporter
from bigspace.store.location import Location
from bigspace.tasks import Runner
from bigspace.watchdog import Watchdog


@contextmanager
def connect(
    settings: ClusterConfig, reporter: Reporter, client: Client | None = None, needs: Needs | None = None
) -> Iterator[Runner]:
    """Closes on exit whatever it started, and nothing else. Every worker is checked against `needs`."""
    needs = needs or Needs()
    with ExitStack() as stack:
        # A vocabulary has to reach the workers, and users can do nothing about its size.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}))
        wanted, planned, checked = 1, 0, True
        if client is not None:
            settings = settings.model_copy(update={"kind": "local"})
        elif settings.scheduler:
            client, wanted = stack.enter_context(remote_client(settings)), settings.workers or 1
        elif settings.uses_batch_system:
            client = stack.enter_context(batch_client(settings, reporter, needs.logs))
            planned = batch_size(settings)[0]
        else:
            client = stack.enter_context(local_client(settings))
            planned = local_size(settings)[0]
            checked = not all(place.is_local for place in (*needs.claims, *map(Location, needs.files)))
        if not planned:
            check_scheduler(client, settings.timeout)
        admit = partial(check_workers, client, needs, settings.timeout) if checked else None
        watchdog = Watchdog(client, reporter, settings, admit)
        watchdog.await_workers(wanted)
        runner = Runner(client, reporter, watchdog, planned)
        reporter.facts["dashboard"] = client.dashboard_link
        reporter.note(f"Running {runner.slots} task(s) at a time. Dashboard: {client.dashboard_link}")
        yield runner
