# Temporal's dynamic configuration. The server needs this file, and reads it again while it runs.
# Its MySQL schema holds ids of at most this length.
limit.maxIDLength:
  - value: 255
