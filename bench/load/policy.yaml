# A policy for -policy. Every task is counted and judged, and none is refused.
tripwires:
  - id: runaway_sender
    condition: "delegations_per_minute > 10000000"
    on_fail: {decision: block, reason: "Too many delegations"}
  - id: large_amount
    condition: "has(args.amount) && args.amount > 500"
    on_fail: {decision: escalate, reason: "A large amount needs approval"}
  - id: secrets
    condition: "text contains 'password'"
    on_fail: {decision: block, reason: "Tasks must hold no passwords"}
