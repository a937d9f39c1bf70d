"""lm-evaluation-harness as the reference. Run by the model environment's Python.

    harness.py choices IN OUT   IN has `model`, and `tasks`: for each name, its docs
    harness.py kobest IN OUT    IN has `model`, `shots`, and `tasks`: each config's rows by split
    harness.py mc2 IN OUT       IN lists `logprobs` with their `labels`

Both files are JSON. The joining, the tokenising and the metrics are all lm-eval's own.
"""

import json
import sys
from pathlib import Path

import datasets
import lm_eval
from lm_eval.tasks import TaskManager
from lm_eval.tasks._yaml_loader import load_yaml
from lm_eval.tasks.truthfulqa.utils import process_results_mc2

METRICS = ("acc", "acc_norm")


def choices(given):
    output = lm_eval.simple_evaluate(
        model="hf",
        model_args={"pretrained": given["model"], "dtype": "float32"},
        device="cpu",
        batch_size=1,
        tasks=[_task(name, docs) for name, docs in given["tasks"].items()],
        # Indexing the thousands of tasks that ship with it is slow.
        task_manager=TaskManager(include_defaults=False),
        bootstrap_iters=0,
        log_samples=True,
    )
    return {
        name: {
            "metrics": {metric: output["results"][name][f"{metric},none"] for metric in METRICS},
            "samples": {
                sample["doc"]["id"]: {
                    "logprobs": [logprob for logprob, _ in sample["filtered_resps"]],
                    **{metric: sample[metric] for metric in METRICS},
                }
                for sample in output["samples"][name]
            },
        }
        for name in given["tasks"]
    }


def _task(name, docs):
    return {
        "task": name,
        "custom_dataset": lambda **_: datasets.DatasetDict(test=datasets.Dataset.from_list(docs)),
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "context",
        "doc_to_choice": "choices",
        "doc_to_target": "gold",
        # Any examples are in the context already.
        "num_fewshot": 0,
        "metric_list": [
            {"metric": metric, "aggregation": "mean", "higher_is_better": True}
            for metric in METRICS
        ],
    }


def kobest(given):
    """Under the task definitions that ship with lm-eval. Only their rows are ours."""

    def task(config, splits, shots):
        rows = {split: datasets.Dataset.from_list(own) for split, own in splits.items()}
        return load_yaml(Path(lm_eval.tasks.__file__).parent / f"kobest/kobest_{config}.yaml") | {
            "task": f"{config}-{shots}",
            "custom_dataset": lambda **_: datasets.DatasetDict(rows),
            "num_fewshot": shots,
            "fewshot_config": {"sampler": "first_n"},
        }

    output = lm_eval.simple_evaluate(
        model="hf",
        model_args={"pretrained": given["model"], "dtype": "float32"},
        device="cpu",
        batch_size=1,
        tasks=[task(*each, shots) for each in given["tasks"].items() for shots in given["shots"]],
        task_manager=TaskManager(include_defaults=False),
        bootstrap_iters=0,
        log_samples=True,
    )
    return {
        name: {
            "f1": output["results"][name]["f1,none"],
            "logprobs": [[logprob for logprob, _ in each["filtered_resps"]] for each in samples],
        }
        for name, samples in output["samples"].items()
    }


def mc2(given):
    def score(logprobs, labels):
        results = [(logprob, False) for logprob in logprobs]
        return float(process_results_mc2({"mc2_targets": {"labels": labels}}, results)["acc"])

    return [score(**each) for each in given]


if __name__ == "__main__":
    job, source, target = sys.argv[1:]
    result = {"choices": choices, "kobest": kobest, "mc2": mc2}[job](
        json.loads(Path(source).read_bytes())
    )
    Path(target).write_text(json.dumps(result), encoding="utf-8")
