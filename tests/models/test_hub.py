import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from samples import pacflow


def test_a_mirror_is_reached_however_long_it_is_given(tmp_path):
    asked = []

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HUB_ETAG_TIMEOUT": "1500000000"}
        variables |= {"HF_HUB_OFFLINE": "0", "HF_HUB_CACHE": str(tmp_path / "cache")}
        for backbone in "resnet18_3stage", "resnet10t":  # asked for directly, and through timm
            pacflow(tmp_path / "home", "doctor", f"--backbone={backbone}", env=variables)
            assert any(f"/timm/{backbone.partition('_')[0]}." in path for path in asked)
        mirror.shutdown()
