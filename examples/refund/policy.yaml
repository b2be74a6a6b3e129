id: refunds
tripwires:
  - id: big_refund
    when: {skill: refund}
    condition: "args.amount > 500"
    on_fail: {decision: escalate, reason: Refunds over 500 need approval}
  - id: refund_cap
    when: {skill: refund}
    condition: "args.amount > 10000"
    on_fail: {decision: block, reason: Refunds over 10000 go through finance}
fixtures:
  - {name: small, trace: {skill: refund, args: {amount: 40}}, expect: ok}
  - {name: large, trace: {skill: refund, args: {amount: 900}}, expect: escalate}
  - {name: huge, trace: {skill: refund, args: {amount: 25000}}, expect: block}
