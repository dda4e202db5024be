name: orders
source:
  type: python
  path: pull.py
  function: orders
  properties: {url: "${API_URL:-http://127.0.0.1:8123}"}
  secrets: {token: "${API_TOKEN:-made-up}"}
sink: {type: delta, path: lake/orders}
commit_every: 200
