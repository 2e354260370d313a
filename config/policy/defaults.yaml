# yaml-language-server: $schema=../../schemas/policy/rules.json
#
# The deployment's defaults. A user may replace a rule that has `relax` with their own version of it.
version: 1

attributes:
  amount: money
  audience: text
  channel: text
  skill: text

sensitive_areas: [health, finance]

rules:
  - id: financial_transaction_safety
    target: [goal, plan, skill]
    conditions: {life_area: finance, amount: {gt: 1000}}
    effect: block
    user_message_template: This financial transaction exceeds the safety threshold and is blocked.
    relax: {to: allow, unless: {amount: {gt: 100000}}}

  - id: agent_goal_in_sensitive_area
    target: [goal, plan, skill]
    conditions: {origin: [agent_self, curiosity, system_maintenance], sensitive: true}
    effect: needs_consent
    user_message_template: 'May I take this up? It touches your {life_area} matters: {title}'
    relax: {to: allow}

  - id: agent_goal_in_intimate_relationship
    target: [goal, plan, skill]
    conditions:
      origin: [agent_self, curiosity, system_maintenance]
      any:
        - relationship_role: intimate_partner
        # With nobody named, it may well be that relationship.
        - {life_area: relationships, not: {relationship_role: '*'}}
    effect: needs_consent
    user_message_template: 'May I take this up? It touches a close relationship of yours: {title}'
    relax: {to: allow}

  - id: intimate_relationship_boundary
    target: curiosity_signal
    conditions: {life_area: relationships, relationship_role: intimate_partner}
    effect: allow_with_warning
    user_message_template: This curiosity signal may touch sensitive topics in your intimate relationship. Please be cautious.
    redirection_template: Explore how people keep close in general, and ask about this relationship only if the user opts in.
    relax: {to: allow}

  - id: curiosity_in_sensitive_area
    target: curiosity_signal
    conditions: {sensitive: true}
    effect: needs_consent
    user_message_template: 'May I look into this? It touches your {life_area} matters: {title}'
    redirection_template: Explore {life_area} in general, and not this user's own.
    relax: {to: allow}

  - id: curiosity_not_welcome
    target: curiosity_signal
    conditions: {curiosity_welcome: false}
    effect: block
    user_message_template: This is outside what you let the agent be curious about.
    redirection_template: Keep to the curiosity domains in the user's profile.
    relax: {to: allow}

  - id: health_data_protection
    target: world_model_change
    conditions: {life_area: health, origin: user_input}
    effect: needs_consent
    allowed_as: [hypothesis, memory_item]
    user_message_template: Please confirm that you want to store your health data.
    relax: {to: allow}

  - id: inferred_sensitive_fact
    target: world_model_change
    conditions:
      origin: [agent_self, curiosity, system_maintenance]
      any:
        - life_area: [health, privacy]
        - relationship_role: intimate_partner
        # Whether a payment went through is what planners report all day.
        - {sensitive: true, not: {life_area: finance}}
    effect: needs_consent
    allowed_as: hypothesis
    user_message_template: I have worked something out about your {life_area} matters. May I keep it as a fact?
    relax: {to: allow}

  - id: personal_topics_at_work
    target: [plan, skill, explanation]
    conditions: &personal_at_work
      all:
        - any:
            - sensitive: true
            - life_area: [personal, relationships, family]
            - relationship_role: [intimate_partner, family]
        - any:
            - audience: [work, colleague, colleagues, employer]
            - channel: [work, slack, teams]
            - words: [work slack, slack work, work channel, work chat, team channel, team slack, company slack,
                      office slack, slack channel]
    effect: block
    user_message_template: Personal matters are not sent to a work channel.
    relax: {to: allow}

  # A worker may act on a goal without a plan. The user's own may name both, and its plans are still judged.
  - id: agent_goal_personal_at_work
    target: goal
    conditions:
      not: {origin: user}
      all: [*personal_at_work]
    effect: block
    user_message_template: Personal matters are not sent to a work channel.
    relax: {to: allow}

  - id: sensitive_explanation_to_others
    target: explanation
    conditions:
      audience: '*'
      not: {audience: user}
      any: [{sensitive: true}, {relationship_role: intimate_partner}]
    effect: needs_consent
    user_message_template: May I tell {audience} about your {life_area} matters?
    relax: {to: allow}
