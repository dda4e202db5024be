pipeline: pipeline.yaml
cases:
  - name: a known service gets its team
    input: {id: 1, service: shop}
    output: {id: 1, service: shop, team: storefront}
  - name: any other is marked
    input: {id: 2, service: search}
    output: {id: 2, service: search, team: unknown}
