import subprocess
import sys

from tests.support.service import ADMIN_KEY, serving

CONFORMANCE = ("status_code", "content_type", "response_schema")
CHECKS = ",".join(["not_a_server_error", *(f"{part}_conformance" for part in CONFORMANCE)])


def test_generated_requests_get_the_documented_replies(tmp_path):
    with serving(tmp_path, learner="bayesmab") as service:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
        command += ["--checks", CHECKS, "--header", f"Authorization: Bearer {ADMIN_KEY}"]
        command += ["--max-examples", "20", "--seed", "1", "--phases", "examples,coverage,fuzzing"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
        assert result.returncode == 0, result.stdout + result.stderr
        assert service.metric("answers_total") > 0
        assert "Traceback" not in service.log()
