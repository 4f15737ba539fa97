"""Real servers, started in a temporary folder. With PTCC_REQUIRE_SERVERS set, a missing one is a failure."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import pytest

import ptcc

SERIAL = itertools.count()


def find_program(name, package):
    if (path := shutil.which(name)) is None:
        reason = f"`{name}` is not on PATH: it comes with conda-forge's {package}"
        (pytest.fail if os.environ.get("PTCC_REQUIRE_SERVERS") else pytest.skip)(reason)
    return Path(path).resolve()


@pytest.fixture(scope="session")
def temporal_program():
    return find_program("temporal", "temporalio-cli")


@pytest.fixture(scope="session")
def postgres():
    """The URL of a server that listens only on a Unix socket."""
    initdb = find_program("initdb", "postgresql")
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        if user:
            shutil.chown(folder, user)
        how = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run([initdb, "-D", "data", "-U", "ptcc", "-A", "trust", "--no-sync"], check=True, **how)
        command = [initdb.with_name("postgres"), "-D", "data", "-k", folder, "-h", "", "-F"]
        url = f"postgresql://ptcc:hunter2@{quote(folder, safe='')}/postgres"
        with subprocess.Popen(command, **how) as server:
            try:
                while True:
                    try:
                        psycopg.connect(url).close()
                        break
                    except psycopg.OperationalError:
                        assert server.poll() is None, "PostgreSQL did not start"
                        time.sleep(0.05)
                yield url
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture
def new_schema(postgres):
    """Gives the URL of an empty schema."""
    import psycopg

    def make():
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA s{(number := next(SERIAL))}")
        return f"{postgres}?options=-csearch_path%3Ds{number}"

    return make


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    return str(tmp_path / "runs.db") if request.param == "sqlite" else request.getfixturevalue("new_schema")()


@pytest.fixture
def store(address):
    with ptcc.Store(address) as opened:
        yield opened
