pipeline: pipeline.yaml
cases:
  - name: only the domain of the address is left
    input: {id: 1, email: ann@example.com, ip: 192.0.2.14}
    output: {id: 1, email: "hidden@example.com"}
