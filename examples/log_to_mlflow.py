"""Logs a run to MLflow. It needs mlflow-skinny, and for Azure ML also azureml-mlflow.

koeval run sample --model baseline:longest --run-id first --out reports
MLFLOW_TRACKING_URI=... python examples/log_to_mlflow.py reports/first/report.json

From Python: log_run(report.model_dump(mode="json"))
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import mlflow


def log_run(report: dict[str, Any]) -> None:
    """A report holds no question or reply."""
    protocol, usage = report["protocol"], report["usage"]
    metrics = {name: usage[name] for name in ("cost", "latency_p50", "output_tokens")}
    for name, score in report["scores"].items():
        low, high = score["ci95"] or (None, None)
        metrics |= {name: score["mean"], f"{name}.low": low, f"{name}.high": high}
    settings = {name: report[name] for name in ("model", "label", "benchmark", "status")}
    settings |= {name: protocol[name] for name in ("shots", "limit", "judge", "data_hash")}
    settings |= protocol["parameters"]

    mlflow.set_experiment("koeval")
    with mlflow.start_run(run_name=report["run_id"]):
        # Azure ML takes at most 500 characters for a parameter.
        mlflow.log_params({_key(n): str(v)[:500] for n, v in settings.items() if v is not None})
        mlflow.log_metrics({_key(n): v for n, v in metrics.items() if v is not None})
        mlflow.log_dict(report, "report.json")


def _key(name: str) -> str:
    """MLflow refuses most signs in a name, such as those of pass@k and pass^k."""
    return re.sub(r"[^\w. -]", "_", name.replace("@", "_at_").replace("^", "_all_"))


if __name__ == "__main__":
    log_run(json.loads(Path(sys.argv[1]).read_text("utf-8")))
