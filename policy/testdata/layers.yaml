id: system
tripwires:
  - {id: deep, condition: "depth > 5", on_fail: escalate}
---
id: money
version: "1.0"
abstract: true
tripwires:
  - {id: cap, condition: "args.amount > 1000", on_fail: block}
  - {id: approval, condition: "args.amount > 100", on_fail: escalate}
---
id: interns
base: {ref: money@1.0}
applicability: {roles: intern}
tripwires:
  - {id: approval, condition: "args.amount > 10", on_fail: escalate}
---
id: pair
applicability: {senders: bot, receivers: bank}
tripwires:
  - {id: never, condition: "true", on_fail: block}
fixtures:
  - {name: an abstract base applies to nobody, trace: {args: {amount: 5000}}, expect: ok}
  - {name: tightened, trace: {roles: [caller, intern], args: {amount: 11}}, expect: escalate}
  - {name: inherited, trace: {role: intern, args: {amount: 5000}}, expect: {intervention: block, rules: [cap, approval]}}
  - {name: the strictest wins, trace: {sender: bot, receiver: bank, depth: 6}, expect: {intervention: block, rules: [deep, never]}}
  - {name: half the pair, trace: {sender: bot, receiver: shop}, expect: ok}
