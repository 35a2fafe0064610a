"""Real processes for tests: bigspace's command line, Dask's scheduler and workers, an S3 server. All on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from distributed import Security

BIGSPACE = [sys.executable, "-m", "bigspace"]
SECRET = "not-a-real-secret-7f3a"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def as_options(settings):
    return [text for key, value in settings.items() for text in ("--set", f"{key}={value}")]


def tls_environment(folder):
    """Dask's settings for one new certificate, used in every role."""
    security, prefix = Security.temporary(), "DASK_DISTRIBUTED__COMM__"
    (folder / "cert.pem").write_text(security.tls_ca_file)
    (folder / "key.pem").write_text(security.tls_client_key)
    files = {
        f"{prefix}TLS__{role}__{part.upper()}": str(folder / f"{part}.pem")
        for role in ("CLIENT", "SCHEDULER", "WORKER")
        for part in ("cert", "key")
    }
    return files | {f"{prefix}TLS__CA_FILE": str(folder / "cert.pem"), f"{prefix}REQUIRE_ENCRYPTION": "True"}


class Processes:
    """Starts processes with a common environment, and kills those that are left at the end."""

    def __init__(self, folder, environment=None):
        self.folder, self.started = folder, []
        self.environment = os.environ | {"OMP_NUM_THREADS": "1", "AWS_EC2_METADATA_DISABLED": "true"}
        self.environment |= environment or {}
        self.scheduler_file = folder / "scheduler.json"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            self.kill(process)

    def kill(self, process):
        if process.poll() is None:
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()
            process.wait()

    def start(self, command, cwd=None, **environment):
        log = self.folder / f"process-{len(self.started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=cwd or self.folder,
                env=self.environment | environment,
                stdout=file,
                stderr=file,
                process_group=0,
            )
        process.log = log
        self.started.append(process)
        return process

    def run(self, *arguments, cwd=None, **environment):
        command = [*BIGSPACE, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, env=self.environment | environment, capture_output=True, text=True, timeout=600
        )

    def scheduler(self):
        self.scheduler_file.unlink(missing_ok=True)
        command = ["scheduler", "--port", 0, "--scheduler-file", self.scheduler_file, *LOOPBACK]
        process = self.start([sys.executable, "-m", "dask", *command])
        until(lambda: self.scheduler_file.exists() and self.scheduler_file.read_text().endswith("}"))
        self.address = json.loads(self.scheduler_file.read_text())["address"]
        return process

    def worker(self, threads=1, **environment):
        command = ["worker", self.address, "--nthreads", threads, "--memory-limit", "3GB", "--no-nanny", *LOOPBACK]
        return self.start([sys.executable, "-m", "dask", *command], **environment)

    def s3(self):
        """Returns a file system for it, with the empty bucket `data`."""
        import s3fs

        port = free_port()
        server = self.start([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port])
        until(lambda: "Running on" in server.log.read_text())
        endpoint = f"http://127.0.0.1:{port}"
        self.environment |= {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "test-key-id",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        files = s3fs.S3FileSystem(endpoint_url=endpoint, key="test-key-id", secret=SECRET, use_listings_cache=False)
        files.mkdir("data")
        return files
