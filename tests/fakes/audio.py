"""Audio servers. Here a sound's samples are the bytes of the text that it says."""

import socketserver
import threading
from email import message_from_bytes

from wyoming import asr, audio
from wyoming.event import Event, read_event, write_event

from device.voice.sound import Sound
from tests.fakes.model import fails
from tests.fakes.server import FakeServer, Reply

KEY = "sk-audio-0123456789"
ENDINGS = ("flac", "mp3", "mp4", "mpeg", "mpga", "m4a", "ogg", "wav", "webm")
VOICEVOX_STYLE = "3"


def sound_of(text, rate=16_000):
    return Sound(text.encode("utf-16-le"), rate)


def text_of(sound):
    return sound.pcm.decode("utf-16-le")


class FakeAudio(FakeServer):
    """OpenAI's two routes, and VOICEVOX's."""

    def answer(self, request):
        if not request.path.startswith("/v1/"):
            return self._voicevox(request)
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return fails(401)
        if request.path == "/v1/audio/speech":
            if not {"model", "voice", "input"} <= request.json.keys():
                return fails(400)
            is_wav = request.json.get("response_format") == "wav"
            return Reply(sound_of(request.json["input"], 24_000).wav() if is_wav else b"ID3")
        heading = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = message_from_bytes(heading + request.body).get_payload()
        form = {part.get_param("name", header="content-disposition"): part for part in parts}
        data = form["file"].get_payload(decode=True)
        is_sound = form["file"].get_filename().endswith(ENDINGS) and data.startswith(b"RIFF")
        if request.path != "/v1/audio/transcriptions" or "model" not in form or not is_sound:
            return fails(400, "Invalid file format.")
        return Reply({"text": text_of(Sound.of_wav(data))})

    def _voicevox(self, request):
        if request.query.get("speaker") != VOICEVOX_STYLE or request.method != "POST":
            return Reply({"detail": "no such style"}, 422)
        if request.path == "/audio_query":
            return Reply({"kana": request.query["text"], "outputSamplingRate": 24_000})
        return Reply(sound_of(request.json["kana"], request.json["outputSamplingRate"]).wav())


class FakeWyoming(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _WyomingHandler)
        self.url, self.voices = f"tcp://127.0.0.1:{self.server_address[1]}", []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _WyomingHandler(socketserver.StreamRequestHandler):
    def handle(self):
        pcm = b""
        while event := read_event(self.rfile):
            pcm += event.payload or b""
            if event.type == "audio-stop":
                write_event(asr.Transcript(text_of(Sound(pcm))).event(), self.wfile)
            elif event.type == "describe":
                voices = [
                    {"name": f"{e}-voice", "languages": [e]} for e in ("en_US", "ja_JP", "zh_CN")
                ]
                write_event(Event("info", {"tts": [{"voices": voices}]}), self.wfile)
            elif event.type == "synthesize":
                self.server.voices.append(event.data["voice"].get("name", "default"))  # As Piper.
                if event.data["voice"].get("name") == "missing":
                    return
                chunks = [
                    audio.AudioChunk(22_050, 2, 1, sound_of(c).pcm) for c in event.data["text"]
                ]
                for each in (audio.AudioStart(22_050, 2, 1), *chunks, audio.AudioStop()):
                    write_event(each.event(), self.wfile)
