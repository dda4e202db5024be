from typing import Any


def enrich(record: dict[str, Any]) -> dict[str, Any]:
    record["inputSubscription"] = "splunk-dataflow-pipeline"
    record["urgent"] = record["severity"] == "ERROR"
    return record
