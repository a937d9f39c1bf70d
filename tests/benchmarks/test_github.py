"""Files from GitHub, served on loopback."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from aiohttp import web
from huggingface_hub import constants

from koeval.benchmarks import BUILT_IN, bundles
from koeval.benchmarks.loader import load_from, load_questions
from koeval.config.options import Protocol
from koeval.data import github
from koeval.data.github import GitHubFiles
from koeval.errors import SettingsError
from tests.support.company_network import HOST
from tests.support.data import REAL, needs_real_data
from tests.support.server import LoopbackServer

NAME, CONTENT, COMMIT = "data/한 글.jsonl", '{"q": "질문"}\n'.encode() * 50, "c0" * 20
FILES = GitHubFiles("team/set", COMMIT, {NAME: hashlib.sha256(CONTENT).hexdigest()})
SET = replace(BUILT_IN["kobbq"], github=FILES)


class FakeGitHub(LoopbackServer):
    def __init__(self):
        self.files = {f"/team/set/{COMMIT}/{NAME}": CONTENT}
        self.requests = []
        self.fault = None

    async def handle(self, request):
        self.requests.append(request)
        if self.fault == "cut":
            response = web.StreamResponse(headers={"Content-Length": str(len(CONTENT))})
            await response.prepare(request)
            await response.write(CONTENT[:100])
            request.transport.close()
            return response
        return self.fault or web.Response(body=self.files[request.path])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return lambda: [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.fixture
def server(cache, monkeypatch):
    with FakeGitHub() as server:
        monkeypatch.setenv("KOEVAL_GITHUB_URL", f"{server.url}/")
        yield server


def test_a_file_is_downloaded_once_with_no_token(server, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_planted")
    for _ in range(2):
        source = SET.source(None)
        assert source.rows("test", ["q"], in_copy="**/*.jsonl") == [{"q": "질문"}] * 50
    [request] = server.requests
    assert "Authorization" not in request.headers and "planted" not in str(request.headers)
    assert (source.revision, list(source.used)) == (COMMIT, [NAME])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("cut", "broke off. Try again"),
        (web.Response(body=CONTENT[:-1]), "another SHA-256.*a proxy or a mirror"),
        (web.Response(status=404), "HTTP 404.*KOEVAL_GITHUB_URL"),
        (web.Response(status=429), "HTTP 429. Wait"),
    ],
)
def test_a_bad_download_is_not_kept(server, cache, fault, message):
    server.fault = fault
    with pytest.raises(SettingsError, match=f"team/set.*{message}.*koeval upload kobbq"):
        SET.source(None).files([NAME])
    assert cache() == []


def test_a_mirrors_password_is_sent_and_not_logged(server, monkeypatch, caplog):
    monkeypatch.setenv("KOEVAL_GITHUB_URL", server.url.replace("//", "//kim:planted@"))
    with caplog.at_level("INFO", "httpx2"):
        FILES.download(NAME)
    assert server.requests[0].headers["Authorization"] == "Basic a2ltOnBsYW50ZWQ="
    assert COMMIT in caplog.text and "planted" not in caplog.text


def test_a_download_over_the_limit_is_dropped(server, monkeypatch):
    monkeypatch.setattr(github, "MAX_MEGABYTES", 0)
    with pytest.raises(SettingsError, match="over 0 MB"):
        FILES.download(NAME)


def test_offline_takes_only_an_intact_file_of_the_cache(server, monkeypatch):
    path = FILES.download(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert FILES.download(NAME) == path
    path.write_bytes(CONTENT[:20])
    with pytest.raises(SettingsError, match="HF_HUB_OFFLINE"):
        FILES.download(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with pytest.raises(SettingsError, match="downloads are off"):
        SET.source(None, offline=True).files([NAME])
    assert len(server.requests) == 1
    assert FILES.download(NAME).read_bytes() == CONTENT


def test_downloads_at_once_each_get_the_whole_file(server, cache):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: FILES.download(NAME).read_bytes(), range(8))) == {CONTENT}
    assert len(cache()) == 1


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(SettingsError, match=r"cache cannot be used.*HF_HOME"):
        FILES.download(NAME)


@pytest.mark.parametrize("url", ["mirror", "ftp://kim:planted@127.0.0.1", "http://[planted"])
def test_a_mirror_that_is_no_address_is_refused(cache, monkeypatch, url):
    monkeypatch.setenv("KOEVAL_GITHUB_URL", url)
    with pytest.raises(SettingsError, match="KOEVAL_GITHUB_URL is not an address") as caught:
        FILES.download(NAME)
    assert "planted" not in str(caught.value)


def test_the_proxy_and_the_certificates_apply(cache, proxy, authority, monkeypatch):
    with authority.secure(FakeGitHub()) as server:
        monkeypatch.setenv("KOEVAL_GITHUB_URL", f"https://{HOST}:{server.port}")
        monkeypatch.setenv("HTTPS_PROXY", proxy.address)
        with pytest.raises(SettingsError, match="wants a valid name and password"):
            FILES.download(NAME)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        with pytest.raises(SettingsError, match=r"TLS certificate.*SSL_CERT_FILE"):
            FILES.download(NAME)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
        assert FILES.download(NAME).read_bytes() == CONTENT


@pytest.mark.heavy
@needs_real_data
@pytest.mark.parametrize("name", [name for name, each in BUILT_IN.items() if each.github])
def test_a_download_and_its_upload_give_the_questions_of_a_copy(server, name):
    benchmark, files = BUILT_IN[name], BUILT_IN[name].github
    for path in files.hashes:
        [real] = (REAL / name).rglob(path.rpartition("/")[2])
        server.files[f"/{files.repository}/{files.commit}/{path}"] = real.read_bytes()
    with bundles.unpacked(benchmark, bundles.pack(benchmark, None)) as source:
        loaded = load_from(benchmark, Protocol(), source)
    assert (len(loaded.questions), loaded.revision) == (benchmark.size, files.commit)
    assert loaded.questions == load_questions(benchmark, Protocol(), REAL / name).questions
    assert len(server.requests) == len(files.hashes)
