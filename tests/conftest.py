import os
import socket

import pytest
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient
from hypothesis import settings as hypothesis_settings

from koeval_local.azurite import Azurite, ensure_azurite, find_node
from tests.support.company_network import Authority, Proxy, network_variables
from tests.support.data import REAL
from tests.support.endpoint import KEY, FakeEndpoint

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not REAL.is_dir():
        pytest.skip("needs the data in ../shared/data")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    must_run = os.environ.get("KOEVAL_TESTS_MUST_RUN")
    excused = must_run == "but-real-data" and item.get_closest_marker("real_data")
    if report.skipped and must_run and not excused:
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure here: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def no_github():
    """Bound and not listening, so that a test that forgets its data cannot reach the real host."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("KOEVAL_GITHUB_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def azurite_script():
    return ensure_azurite(os.environ)


@pytest.fixture(scope="session")
def azurite(azurite_script, tmp_path_factory):
    azurite = Azurite(find_node(), azurite_script, tmp_path_factory.mktemp("azurite"))
    yield azurite
    azurite.stop()


@pytest.fixture
def storage(azurite):
    return _empty_account(azurite)


@pytest.fixture(scope="module")
def shared_storage(azurite):
    """For a module whose tests share one app."""
    return _empty_account(azurite)


def _empty_account(azurite):
    """Gives its connection string."""
    connection = azurite.connection()
    with TableServiceClient.from_connection_string(connection) as tables:
        for table in list(tables.list_tables()):
            tables.delete_table(table.name)
    with BlobServiceClient.from_connection_string(connection) as blobs:
        for container in list(blobs.list_containers()):
            blobs.delete_container(container.name)
    return connection


@pytest.fixture
def endpoint():
    with FakeEndpoint() as server:
        yield server


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def proxy(monkeypatch):
    for name in network_variables():
        monkeypatch.delenv(name)
    with Proxy() as server:
        yield server


@pytest.fixture
def endpoint_settings(endpoint, tmp_path_factory):
    return {
        "OPENAI_BASE_URL": f"{endpoint.url}/v1",
        "OPENAI_API_KEY": KEY,
        "AZURE_OPENAI_ENDPOINT": endpoint.url,
        "AZURE_OPENAI_API_KEY": KEY,
        # A folder in either case, so that nothing is looked for on the Hub.
        "KOEVAL_DATA_DIR": str(REAL if REAL.is_dir() else tmp_path_factory.mktemp("no-data")),
    }
