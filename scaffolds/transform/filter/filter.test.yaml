pipeline: pipeline.yaml
cases:
  - name: debugging is dropped
    input: {id: 1, level: DEBUG}
    dropped: true
  - name: the rest is kept as it is
    input: {id: 2, level: INFO}
    output: {id: 2, level: INFO}
