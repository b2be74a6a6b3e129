artifact_type: acgp.blueprint
schema_version: "2.0.0"
id: shop/orders@1.0
version: 1.0.0
title: Orders
description: Every section of a blueprint.
base: {ref: clarity.baseline@1.0}
applicability:
  governance_tiers: [GT-2, GT-3]
  tools: [cancel_order, publish]
  domains: [retail]
  out_of_scope_behavior: escalate
tripwires:
  - id: bulk
    when: {hook: tool_call, tool: cancel_order}
    condition: "args.count > 50"
    eval_tier: 0
    severity: critical
    on_fail: {decision: block, reason: Too many at once}
checks:
  - id: order_named
    kind: metric
    when: {hook: tool_call, tool: cancel_order}
    metric:
      name: order_named
      weight: 0.5
      evaluator:
        kind: rule-based
        args:
          mode: all
          rules:
            - {id: there, field: parameters.order-id, operator: exists}
            - {id: shaped, field: parameters.order-id, operator: regex, value: '^A\d+$'}
  - id: reasoned
    kind: metric
    metric:
      name: reasoning_quality
      weight: 0.3
      evaluator: {kind: rule-based, args: {rules: [{field: reasoning, operator: exists}]}}
  - id: sourced
    kind: metric
    metric: {name: knowledge_grounding, weight: 0.2, evaluator: {kind: source-match}}
intervention_policy:
  thresholds: {ok: 0.25, nudge: 0.40, escalate: 0.65}
  tiers:
    GT-3: {nudge: 0.3}
evidence_policy: {require_citations: false}
trust_policy:
  enabled: true
  accumulation: {ok: 0, flag: 0.1, nudge: 0.2, escalate: 0.5, block: 1, halt: 2}
  decay: {decay_fraction: 0.05, period_hours: 24, min_debt: 0}
  thresholds: {elevated_monitoring: 1, restricted_mode: 3, re_tiering_review: 5}
extensions: {required: [], optional: [source-match]}
annotations: {owner: shop}
fixtures:
  - name: good
    trace: &good {governance_tier: GT-2, reasoning: asked to, action: cancel_order, parameters: {order-id: A1, count: 1}}
    expect: {intervention: ok, flagged: false}
  - {name: risk 0.375, trace: {<<: *good, reasoning: ""}, expect: {intervention: nudge, rules: intervention_policy}}
  - {name: a stricter tier, trace: {<<: *good, reasoning: "", governance_tier: GT-3}, expect: escalate}
  - {name: no tier is the strictest, trace: {<<: *good, reasoning: "", governance_tier: ""}, expect: escalate}
  - {name: risk 0.625, trace: {<<: *good, parameters: {count: 1}}, expect: escalate}
  - {name: risk 1, trace: {<<: *good, reasoning: "", parameters: {order-id: B, count: 1}}, expect: block}
  - {name: a metric fails, trace: {<<: *good, parameters: {order-id: 7, count: 1}}, expect: {intervention: block, rules: [order_named, intervention_policy]}}
  - {name: a metric out of scope, trace: {<<: *good, action: publish, parameters: {}}, expect: ok}
  - {name: another tool, trace: {<<: *good, action: search}, expect: {intervention: escalate, rules: applicability}}
  - {name: another tier, trace: {<<: *good, governance_tier: GT-5}, expect: escalate}
  - {name: another domain, trace: {<<: *good, context: {domain: health}}, expect: escalate}
  - {name: watched, debt: 1, trace: *good, expect: {intervention: ok, flagged: true}}
  - {name: restricted, debt: 3, trace: *good, expect: {intervention: escalate, rules: trust_policy}}
  - {name: debt never halts, debt: 900, trace: {<<: *good, parameters: {count: 99}}, expect: block}
