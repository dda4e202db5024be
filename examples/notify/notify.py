import json
from urllib.request import Request, urlopen

from headrace import Commit, Context


def notify(commit: Commit, context: Context) -> None:
    errors = sum(entry.get("severity") == "ERROR" for entry in commit.records())
    text = f"{commit.pipeline}: {commit.counts.written} new entries, of which {errors} are errors"
    if not (url := context.secrets["webhook"]).startswith("http"):
        context.log(text)
        return
    # A call can come twice for one commit, and the id lets the receiver tell.
    headers = {"Content-Type": "application/json", "Idempotency-Key": f"commit-{commit.id}"}
    urlopen(Request(url, json.dumps({"text": text}).encode(), headers), timeout=30).close()
