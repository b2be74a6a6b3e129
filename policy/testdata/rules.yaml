id: rules
tripwires:
  - id: rate
    when: {hook: tool_call, tool: delegate_task}
    condition: "delegations_per_minute > 200"
    on_fail: {decision: block, reason: Too fast}
  - id: big
    when: {skill: [refund, "pay_*"], receiver: billing}
    condition: "args.amount > 100"
    on_fail: {decision: escalate, reason: Needs approval}
  - id: wipe
    condition: "text contains 'DROP TABLE'"
    on_fail: {decision: halt}
  - id: after_wipe
    condition: "text contains 'TABLE'"
    on_fail: {decision: nudge, reason: Mind the schema, flag: true}
  - id: leak
    when: {hook: tool_result}
    condition: "text.mentions(['top secret'])"
    on_fail: block
checks:
  - id: explained
    kind: rule
    when: {sender: intern}
    require: "intent != ''"
    on_fail: {decision: nudge, reason: Say why}
fixtures:
  - {name: ordinary, trace: {action: delegate_task, text: hello}, expect: {intervention: ok, rules: [], flagged: false}}
  - {name: at the limit, trace: {action: {name: delegate_task}, delegations_per_minute: 200}, expect: ok}
  - {name: counter at the top, trace: {action: {name: delegate_task}, delegations_per_minute: 201}, expect: block}
  - {name: counter under counters, trace: {tool: delegate_task, counters: {delegations_per_minute: 201}}, expect: block}
  - {name: counter under context, trace: {action: delegate_task, context: {delegations_per_minute: "201"}}, expect: block}
  - {name: another tool, trace: {action: search, delegations_per_minute: 201}, expect: ok}
  - {name: no tool named, trace: {delegations_per_minute: 201}, expect: block}
  - {name: object form, trace: {receiver: billing, skill: refund, action: {name: x, parameters: {amount: 101}}}, expect: {intervention: escalate, rules: big}}
  - {name: string form, trace: {receiver: Billing, skill: pay_out, action: x, parameters: {amount: 100.01}}, expect: escalate}
  - {name: both forms disagree, trace: {receiver: billing, skill: refund, action: {parameters: {amount: 1}}, parameters: {amount: 500}}, expect: block}
  - {name: in an envelope, trace: {protocol: acgp, payload: {receiver: billing, skill: refund, args: {amount: 500}}}, expect: escalate}
  - {name: the receiver with no skill, trace: {receiver: billing, args: {amount: 500}}, expect: escalate}
  - {name: missing in scope, trace: {receiver: billing, skill: refund}, expect: {intervention: block, rules: big}}
  - {name: missing out of scope, trace: {receiver: billing, skill: invoice}, expect: ok}
  - {name: halt ends it, trace: {text: DROP TABLE x}, expect: {intervention: halt, rules: wipe}}
  - {name: split between parts, trace: {text: [hello, DROP, TABLE]}, expect: halt}
  - {name: split inside a word, trace: {text: [DROP TA, BLE]}, expect: halt}
  - {name: flag, trace: {text: TABLE}, expect: {intervention: nudge, flagged: true}}
  - {name: a check that fails, trace: {sender: intern}, expect: {intervention: nudge, rules: explained}}
  - {name: a check that holds, trace: {agent_id: intern, intent: audit}, expect: ok}
  - {name: results meet only their rules, trace: {hook: tool_result, text: DROP TABLE}, expect: ok}
  - {name: a result, trace: {hook: tool_result, text: It is TOP-SECRET}, expect: block}
  - {name: debt is not enforced unasked, debt: 50, trace: {text: hello}, expect: {intervention: ok, flagged: false}}
