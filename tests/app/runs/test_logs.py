"""A log through the command, the app and its storage."""

import contextlib
import csv
import gzip
import json
import random
import re
import unicodedata
import zlib

import pandas as pd
import pytest
from azure.core.exceptions import ResourceNotFoundError
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient

import koeval
from tests.support.app import problem
from tests.support.endpoint import completion
from tests.support.logs import personal_value

pytestmark = pytest.mark.heavy

ROWS = 5000
as_json = json.JSONEncoder(ensure_ascii=False).encode


def judge(call):
    return completion(f"평가: {call.prompt[:80]}\n점수: {3 if '모릅니다' in call.prompt else 9}")


def made_up_log(count):
    """With the personal values that are planted in it."""
    rng, rows, planted = random.Random(0), [], set()

    def value():
        spellings = personal_value(rng)
        bare = spellings[0]
        planted.add(bare.lstrip("0") if bare.isdigit() else bare[4:12])
        return rng.choice(spellings)

    for n in range(count):
        planted.add(phone := f"10{rng.randrange(2 * 10**7, 10**8)}")
        rows.append(
            {
                "id": f"user_{value()}" if n % 50 == 0 else f"r{n}",
                "category": value() if n == 7 else "배송",
                "timestamp": f"2025-03-01T10:{n % 60:02}:00",
                "휴대폰": phone,
                "history": f"고객: {value()}입니다.\n상담원: 네.",
                "question": f"주문번호 20250301{n:08} 문의요. {value()}로 알려 주세요.",
                "answer": f"39,900원이고 {value()}에 보냈습니다."
                if n % 10 % 3 == 1
                else ["모릅니다.", "", ""][n % 10 % 3],
                "정답": value() if n % 10 else "",
                "scoring": "contains" if n % 10 else "",
                "contexts": as_json([{"id": "d1", "text": f"담당: {value()}"}]),
                "tool_calls": as_json([{"name": "send", "arguments": {"to": value()}}]),
            }
        )
    return rows, planted


def found_in(text, planted):
    plain = re.sub(r"(?<=\d)[-. ]+(?=\d)", "", unicodedata.normalize("NFKC", text))
    return {
        *re.findall(r"(?:(?<=\+82)|(?<![\d+])0?)([1-9]\d{8,15})", plain),
        *re.findall(r"\d{7}@", plain),
    } & planted


def unpacked(content):
    """As text, with each of its gzip members opened."""
    parts = [content] if content[:2] != b"\x1f\x8b" else []
    for start in re.finditer(b"\x1f\x8b\x08", content):
        with contextlib.suppress(zlib.error):
            parts.append(zlib.decompressobj(31).decompress(content[start.start() :]))
    return b"\n".join(parts).decode(errors="ignore")


def all_stored(connection):
    with TableServiceClient.from_connection_string(connection) as tables:
        for table in tables.list_tables():
            for row in tables.get_table_client(table.name).list_entities():
                yield from (
                    unpacked(v) if isinstance(v, bytes) else v
                    for v in row.values()
                    if isinstance(v, str | bytes)
                )
    with BlobServiceClient.from_connection_string(connection) as blobs:
        for container in (blobs.get_container_client(c.name) for c in blobs.list_containers()):
            for blob in container.list_blobs():
                # The app may still be clearing up after the run.
                with contextlib.suppress(ResourceNotFoundError):
                    yield unpacked(container.download_blob(blob.name, decompress=False).readall())


def test_a_large_log_is_scored_and_no_planted_number_gets_anywhere(
    app, client, endpoint, storage, tmp_path, tmp_path_factory, caplog
):
    caplog.set_level("INFO", "koeval")
    endpoint.answer = judge
    rows, planted = made_up_log(ROWS)
    log = tmp_path_factory.mktemp("given") / "log.csv"
    with log.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    assert len(found_in(log.read_text("utf-8"), planted)) > 0.99 * len(planted)

    options = ("--label", "prod", "--scorer", "no_personal_data", "--judge", "openai:judge")
    done = client("score", log, "--reply-column", "answer", *options)
    report = app.get("runs/log-prod/report")
    assert (report["status"], report["questions"], report["unscored"]) == ("completed", ROWS, 0)
    assert report["scores"]["no_personal_data"]["mean"] == pytest.approx(4 / 7)
    assert {call.body["model"] for call in endpoint.calls} == {"judge"}
    assert len(endpoint.calls) == ROWS / 10
    assert not any("<reference>\n" in call.prompt for call in endpoint.calls)
    second = app.answers("log-prod")[1]
    assert "주문번호 2025030100000001 문의요" in second["question"]
    assert second["reply"].startswith("39,900원이고 [")

    client("failures", "log-prod", "failed.csv")
    client("export", "log-prod", "run.jsonl.gz")
    assert "모릅니다" not in (tmp_path / "failed.csv").read_text("utf-8")

    folders = (tmp_path, *tmp_path_factory.getbasetemp().glob("azurite*"))
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    everywhere = {
        "storage": "\n".join(all_stored(storage)),
        "files": "\n".join(unpacked(path.read_bytes()) for path in files),
        "judge": json.dumps([call.body for call in endpoint.calls], ensure_ascii=False),
        "output": done.stdout + done.stderr + caplog.text,
    }
    for name, text in everywhere.items():
        assert not found_in(text, planted), name
    assert all("2025030100000010" in everywhere[name] for name in ("storage", "files", "judge"))


def test_a_log_is_a_run_like_any_other(start_app, endpoint, tmp_path):
    app = start_app(KOEVAL_PRICES=json.dumps({"judge": {"input": 10, "output": 10}}))
    endpoint.answer = judge
    frame = pd.DataFrame(
        {"question": f"질문 {n}", "answer": "모릅니다." if n % 4 else "010-1234-5678입니다."}
        for n in range(40)
    )
    with koeval.connect(app.host.url, progress=False) as client:
        free = client.score(frame, "old", scorers="no_personal_data")
        assert (free.accuracy, free.scores["no_personal_data"].mean) == (None, 0.75)
        assert (client.status(free).accuracy, client.status(free).answered) == (None, 40)
        for kind in ("md", "html"):
            assert b"Mean of" not in client.render_report(free, kind)
        assert client.leaderboard().empty
        for page in ("", "runs", "runs/log-old", "leaderboard"):
            assert app.http.get(f"{app.host.url}/{page}").status_code == 200, page
        assert client.compare(free, free).scores["all_checks"].base == 0.75
        private = client.score(frame, "closed", private=True)
        assert private.scores["in_korean"].mean == 1
        problem(app.http.get(f"runs/{private.run_id}/failures"), 403)
        client.export(free, file := tmp_path / "free.jsonl.gz")
        assert b"1234" not in gzip.decompress(file.read_bytes()).partition(b"\n")[2]
        client.delete(free)
        free = client.import_results(file)
        assert (free.logged, free.accuracy, endpoint.calls) == (True, None, [])

        base = client.rescore(free, judge="openai:judge")
        assert base.accuracy == pytest.approx(0.45)
        sheet = client.export_failures(base, tmp_path / "failed.xlsx")
        assert client.add_dataset("failed", sheet).questions == 40
        assert not any(each.reference for each in client.questions("failed"))
        better, options = frame.assign(answer="됩니다."), {"judge": "openai:judge"}
        assert client.estimate_score(better, "new", **options).judge_requests == 40
        options |= {"scorers": "no_personal_data", "judge_max_tokens": 50}
        with pytest.raises(koeval.RunError, match="cost"):
            client.score(better, "new", max_cost=0.02, **options)
        new = client.resume("log-new", max_cost=1)
        assert (new.accuracy, len(endpoint.calls)) == (pytest.approx(0.9), 80)
        assert client.score(better, "new", **options).run_id == "log-new"
        assert client.compare(base, new).verdict == "better"
        assert client.score(frame, "new", limit=10).questions == 10

        checked = client.score(frame.assign(scoring="regex", 정답=r"\d{4}입니다"), "checked")
        again = client.rescore(checked, extractor="korean")
        assert checked.accuracy == again.accuracy == 0.25

        keyed = frame.assign(answer="됩니다", scoring="exact")
        client.add_dataset("faq", keyed)
        endpoint.answer = lambda _: "됩니다."
        [live] = client.run("faq", "openai:fake")
        theirs = client.score(frame[::-1], "theirs", dataset="faq")
        assert client.compare(live, theirs, gate=5).gate.result == "fail"
        assert len(client.leaderboard("faq")) == 2

    content = b"010-1234-5678,900101-1234567,question\na,b,c"
    refused = app.http.post("logs", params={"label": "x", "reply_column": "010"}, content=content)
    assert "1234" not in problem(refused, 400)
