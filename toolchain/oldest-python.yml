# The oldest Python that the host and the SDK support, for the slow tests.
name: headrace-oldest-python
channels: [conda-forge]
dependencies:
  - python=3.10
