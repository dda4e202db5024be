# The servers that the slow tests start on loopback.
name: headrace-servers
channels: [conda-forge]
dependencies:
  - seaweedfs=4.18
  - go-nocgo=1.26 # builds fake-gcs-server, which conda-forge does not have
