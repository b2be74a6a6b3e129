id: older
inherits: clarity.baseline@1.0
scope: {agent_tier: [ACL-2]}
tripwires:
  - {id: spend, condition: "args.amount > 10", action: BLOCK, message: Too much}
  - {id: look, condition: "args.amount > 5", on_fail: {decision: FLAG}}
checks:
  - id: tool_safety
    metric: {name: tool_safety, weight: 0.2, check: {type: rule-based, args: {rules: [{field: args.amount, operator: lt, value: 3}]}}}
scoring: {thresholds: {ok: 0.1, nudge: 0.2, escalate: 0.3, block: 0.7}}
evidence: {min_sources: 2}
fixtures:
  - name: fine
    trace: &fine {agent_tier: ACL-2, action: pay, parameters: {amount: 1}, evidence: {sources: [a, {url: b}]}}
    expect: ok
  - {name: exactly on a threshold, trace: {<<: *fine, parameters: {amount: 4}}, expect: nudge}
  - {name: flagged, trace: {<<: *fine, parameters: {amount: 6}}, expect: {intervention: nudge, flagged: true}}
  - {name: blocked, trace: {<<: *fine, parameters: {amount: 11}}, expect: block}
  - {name: blank citations, trace: {<<: *fine, evidence: [a, " "]}, expect: {intervention: escalate, rules: [evidence_policy, intervention_policy]}}
  - {name: another tier, trace: {<<: *fine, agent_tier: ACL-1, parameters: {}}, expect: ok}
