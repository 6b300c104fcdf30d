import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pipeline.cli.main import main
from tests.deployment.servers import HOST, PASSWORD, free_port
from tests.pipeline.logs.plain import SOURCE

LOGIN = f"team:{PASSWORD}@"


def refusal(folder, settings):
    (folder / "prowess.toml").write_text(settings)
    with pytest.raises(SystemExit) as stop:
        main(["run", "--project", str(folder)])
    assert [path.name for path in folder.iterdir()] == ["prowess.toml"]
    assert PASSWORD not in stop.value.code
    return stop.value.code


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[mlflow]\nuri = "http://{}"', "The MLflow server at http://***@"),
        ('[mlflow]\nuri = "postgresql://{}/mlflow"', "MLflow's database at postgresql://***@"),
        ('[spark]\nmaster = "spark://{}"', "The Spark master at spark://***@"),
        ('[lake]\nuri = "s3://{}/lake"', "holds a key"),
        ('[export]\nuri = "s3://{}/out"', "holds a key"),
        ('[[activity]]\npath = "s3://{}/logs"', "holds a key"),
    ],
)
def test_a_place_that_cannot_be_used_is_named_before_any_work_and_without_its_password(tmp_path, settings, message):
    assert message in refusal(tmp_path, SOURCE + settings.format(f"{LOGIN}{HOST}:{free_port()}"))


def test_an_old_mlflow_server_is_named(tmp_path):
    class Old(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"2.22.0")

    with HTTPServer((HOST, 0), Old) as server:
        threading.Thread(target=server.handle_request).start()
        message = refusal(tmp_path, f'{SOURCE}[mlflow]\nuri = "http://{LOGIN}{HOST}:{server.server_port}"')
    assert "runs 2.22.0, and prowess needs 3.1 or later" in message
