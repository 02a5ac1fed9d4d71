"""`from_pretrained` with the real client, against a small Hub on the loopback interface."""

import functools
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

import aliquot as aq

OWN, SHARED, VIDEO = "preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"
CONFIG = {"image_processor_type": "CLIPImageProcessor", "size": 30}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.tokens.append(self.headers["Authorization"])
        answer = self.server.files.get(self.path.partition("/resolve/")[2].partition("/")[2], 404)
        body = json.dumps(answer).encode()
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", len(body))
        if answer == 404 and not self.server.is_mirror:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch):
    """Its `files` are configs, or the statuses to answer with."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.tokens, server.is_mirror = {OWN: CONFIG}, [], False
        download = functools.partial(huggingface_hub.hf_hub_download, endpoint=f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # The client waits between its tries.
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def size_from(cache, token=False, **options):
    processor = aq.ImageProcessor.from_pretrained("some/model", cache_dir=cache, token=token, **options)
    return processor._settings.layout.size["shortest_edge"]


def test_the_token_the_subfolder_and_the_cache_are_those_given(hub, tmp_path):
    hub.files[f"vision/{OWN}"] = {**CONFIG, "size": 40}
    assert size_from(tmp_path, token="made-up", subfolder="vision") == 40
    assert set(hub.tokens) == {"Bearer made-up"}

    hub.tokens.clear()
    assert size_from(tmp_path, subfolder="vision", local_files_only=True) == 40
    with pytest.raises(aq.AliquotError, match=f"gave no {OWN}"):
        size_from(tmp_path / "empty", subfolder="vision", local_files_only=True)
    assert hub.tokens == []


def test_a_video_config_is_fetched_only_for_a_model_that_takes_videos(hub, tmp_path):
    hub.files[VIDEO] = 503
    assert size_from(tmp_path) == 30

    hub.files = {OWN: {"image_processor_type": "Qwen2VLImageProcessor"}, VIDEO: {"max_pixels": 654321}}
    processor = aq.ImageProcessor.from_pretrained("other/model", cache_dir=tmp_path, token=False)
    assert processor._video_settings.layout.most_pixels == 654321


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_failure_of_the_hub_is_not_taken_for_an_absent_file(hub, status, tmp_path):
    hub.files[SHARED] = status
    with pytest.raises(aq.AliquotError, match=f"(?s)failed to give {SHARED}.*{status}"):
        size_from(tmp_path)


def test_a_mirrors_plain_404_is_an_absent_file(hub, tmp_path):
    hub.is_mirror = True
    assert size_from(tmp_path) == 30


def test_the_cache_answers_while_the_hub_fails(hub, tmp_path):
    assert size_from(tmp_path) == 30
    hub.files = {OWN: 503, SHARED: 503}
    assert size_from(tmp_path) == 30

    shutil.rmtree(tmp_path / "models--some--model/.no_exist")  # As a whole model's download leaves it.
    assert size_from(tmp_path, local_files_only=True) == 30
