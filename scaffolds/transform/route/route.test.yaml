pipeline: pipeline.yaml
cases:
  - name: each service has its sink
    input:
      - {id: 1, service: shop}
      - {id: 2, service: billing}
    sinks:
      out/apps/: {id: 1, service: shop, route: apps}
      out/finance/: {id: 2, service: billing, route: finance}
  - name: any other is a dead letter
    input: {id: 3, service: search}
    error: no route for search
