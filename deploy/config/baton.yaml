# yaml-language-server: $schema=../../internal/cli/baton.schema.json
#
# The config of the hubs in compose.yaml: see docs/config.md.

public_url: http://127.0.0.1:7420
# The first hub to start makes it, on a volume that they share.
ledger_key: /keys/ledger.key

agents:
  # - http://writer:9001
