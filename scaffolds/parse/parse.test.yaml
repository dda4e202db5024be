pipeline: pipeline.yaml
cases:
  - name: each line is an item
    file: sample.txt
    output:
      - {item: bolts, quantity: 120}
      - {item: hex nuts, quantity: 75}
  - name: any other file is set aside
    raw: |
      INVOICE 17
    error: not a stock report
