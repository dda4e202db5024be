pipeline: pipeline.yaml
cases:
  - name: an entry becomes its id and one line
    input: {id: 9007199254740993, level: INFO, service: shop, message: basket saved}
    output: {id: 9007199254740993, line: "INFO shop: basket saved"}
