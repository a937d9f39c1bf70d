"""The example that logs a run to MLflow, in an environment that has no koeval."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.made_up_runs import answered, cases

TOOLS = os.environ.get("KOEVAL_TEST_MLFLOW_ENV")
EXAMPLE = Path(__file__).parents[2] / "examples" / "log_to_mlflow.py"
READ_BACK = """
import json, mlflow
[run] = mlflow.search_runs(experiment_names=["koeval"], output_format="list")
report = mlflow.artifacts.load_dict(run.info.artifact_uri + "/report.json")
print(json.dumps([run.info.run_name, run.data.params, run.data.metrics, report]))
"""


@pytest.mark.heavy
@pytest.mark.skipif(not TOOLS, reason="needs an environment with MLflow")
def test_a_run_is_logged_to_a_local_store(tmp_path):
    sent = {"parameters": {"reasoning_effort": "low"}}
    report = answered("first", cases(4), lambda _: "답1", sent, label="새 모델").report
    for name in ("pass@2", "pass^2", "정중함 (1)"):
        report.scores[name] = report.scores["accuracy"]
    (tmp_path / "report.json").write_text(report.model_dump_json(), "utf-8")
    environment = {
        "HOME": str(tmp_path),
        "MLFLOW_TRACKING_URI": (tmp_path / "store").as_uri(),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }

    def python(*arguments):
        command = [Path(TOOLS, "bin", "python"), *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment)

    python(EXAMPLE, "report.json")

    name, settings, metrics, stored = json.loads(python("-c", READ_BACK))
    assert (name, settings["label"], settings["reasoning_effort"]) == ("first", "새 모델", "low")
    assert metrics["accuracy"] == metrics["pass_at_2"] == metrics["pass_all_2"] == 0.25
    assert (metrics["accuracy.low"], metrics["accuracy.high"]) == report.ci95
    assert stored == report.model_dump(mode="json")
