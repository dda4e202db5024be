pipeline: pipeline.yaml
cases:
  - name: the second page follows the first
    read: 3
    output:
      - {id: 1, total: 10}
      - {id: 2, total: 20}
      - {id: 3, total: 30}
