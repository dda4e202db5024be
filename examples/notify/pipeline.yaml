name: logs
source: {type: file, path: ../logs.jsonl}
sink: {type: delta, path: lake/logs}
after:
  - {type: python, path: notify.py, secrets: {webhook: "${WEBHOOK_URL:--}"}}
