"""OpenAI's embeddings API."""

import re
import zlib

from tests.fakes.server import FakeServer, Reply

SAME = {"cat": "pet", "猫": "pet", "kitten": "pet"}


class WordEmbedder(FakeServer):
    """Texts are alike as far as they share words, or Japanese and Chinese characters."""

    is_down = False
    first_index = 1  # Gemini leaves out an index of 0.

    @property
    def texts(self):
        return [text for request in self.requests for text in request.json["input"]]

    def answer(self, request):
        if self.is_down:
            return Reply({"error": {"message": "overloaded"}}, 503)
        if request.path != "/v1/embeddings" or not all(request.json["input"]):
            return Reply({"error": {"message": "bad request"}}, 400)
        rows = []
        for index, text in enumerate(request.json["input"]):
            vector = [0.01] + [0] * 499
            for word in re.findall(r"[a-z]+|\w", text.lower()):
                vector[zlib.crc32(SAME.get(word, word).encode()) % 500] = 1
            place = {"index": index} if index >= self.first_index else {}
            rows.append({"embedding": vector} | place)
        return Reply({"data": rows})
