"""A small RAG service to try koeval on. It needs only Python. See docs/application.md.

    python rag_service.py [--port 8765] [--documents FILE]

It ranks documents by BM25 over pairs of characters, and answers with the closest sentence. The
variants `bad-index` and `bad-prompt` each break one of those two steps.
"""

import argparse
import json
import math
import re
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from typing import Any

Document = dict[str, str]
DOCUMENTS = Path(__file__).with_name("rag-documents.json")
PASSAGES = 3


def terms(text: str) -> list[str]:
    """Pairs of characters, since a Korean word changes with its particle."""
    return [a + b for word in re.findall(r"\w+", text.lower()) for a, b in pairwise(f" {word}")]


class Bot:
    def __init__(self, file: Path = DOCUMENTS) -> None:
        self.documents: list[Document] = json.loads(file.read_bytes())
        counts = [Counter(terms(f"{each['title']} {each['text']}")) for each in self.documents]
        usual = sum(each.total() for each in counts) / len(counts)
        self.index: dict[str, dict[int, float]] = defaultdict(dict)
        for number, own in enumerate(counts):
            damping = 0.3 + 0.9 * own.total() / usual
            for term, count in own.items():
                self.index[term][number] = count / (count + damping)

    def weight(self, term: str) -> float:
        return math.log(1 + len(self.documents) / (0.5 + len(self.index.get(term, ()))))

    def search(self, question: str, variant: str = "") -> list[Document]:
        scores: dict[int, float] = defaultdict(float)
        for term in sorted(set(terms(question))):
            for number, share in self.index.get(term, {}).items():
                scores[number] += share * self.weight(term)
        best = sorted(scores, key=lambda number: -scores[number])[:PASSAGES]
        # As when the documents are loaded again, and the index is not.
        shift = len(self.documents) // 2 if variant == "bad-index" else 0
        return [self.documents[number - shift] for number in best]

    def write(self, question: str, found: list[Document], variant: str = "") -> str:
        if not found:
            return "관련 문서를 찾지 못했습니다."
        if variant == "bad-prompt":
            return "그 내용은 고객센터에서 24시간 안내해 드립니다."
        asked = set(terms(question))
        sentences: list[str] = re.split(r"(?<=\.)\s+", found[0]["text"])
        return max(sentences, key=lambda s: sum(map(self.weight, sorted(asked & {*terms(s)}))))

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        question, variant = request["query"], request.get("variant", "")
        found = self.search(question, variant)
        return {"result": {"text": self.write(question, found, variant), "sources": found}}


def server_for(bot: Bot, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, reply = 200, bot.reply(request)
            except (ValueError, LookupError, TypeError, AttributeError):
                status, reply = 400, {"error": 'Send {"query": "..."}.'}
            body = json.dumps(reply, ensure_ascii=False).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """A line for each request would bury koeval's output."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    return Server(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--documents", type=Path, default=DOCUMENTS, help="id, title and text")
    options = parser.parse_args()
    server = server_for(Bot(options.documents), options.port)
    print(f"Serving http://127.0.0.1:{server.server_port}/ask", flush=True)
    server.serve_forever()
