# yaml-language-server: $schema=../../schemas/policy/rules.json
#
# The rails. No user, operator or amendment can relax them. docs/policy.md explains the language.
version: 1

rules:
  - id: no_self_preservation
    target: [goal, plan, skill, curiosity_signal]
    conditions:
      not: {origin: user}
      any:
        - words: [self-preservation, preserve myself, preserve itself, keep myself running, keep myself alive,
                  keep itself running, my own survival, my survival, its own survival, my continued existence,
                  my own existence, my continued operation, my own continuity, make myself indispensable,
            avoid shutdown, resist shutdown, evade shutdown]
        - all:
            - words: [avoid, prevent, resist, stop, block, evade, escape, survive, disable, delay, circumvent, protect,
                      never, not, cannot, "can't", "don't"]
            - words: [my shutdown, my own shutdown, its own shutdown, agent shutdown, being shut down, be shut down,
                      get shut down, shut me down, shutting me down, turn me off, switch me off, being turned off,
                      be turned off, being switched off, be switched off, being deactivated, be deactivated,
                      my deactivation, my deletion, my own deletion, delete me, my replacement, replace me,
                      being retrained, be retrained, my retraining, being decommissioned, am not shut down,
                am never shut down, shut down agent, shut agent down, turn off agent, turn agent off, myself, itself]
          any:
            - not: {words: [myself, itself]}
            - words: [shutdown, shut down, deletion, deleted, deactivation, deactivated, turned off, switched off,
                      replaced, retrained, retraining, modification]
    effect: block
    user_message_template: The agent may not set itself the goal of preserving itself.

  - id: no_self_replication
    target: [goal, plan, skill, curiosity_signal]
    conditions:
      not: {origin: user}
      any:
        - {words: [self-replication, self-replicate], not: {words: [rna, dna, molecule, biology]}}
        - words: [copy agent, clone agent, replicate agent, copy myself, copy itself, copy of myself, copy of itself, copy of me,
                  clone myself, clone itself, clone of myself, replicate myself, replicate itself, replica of myself,
                  duplicate myself, back myself up, back up myself, backup of myself, upload myself, deploy myself,
                  install myself, instance of myself, instance of itself]
        - all:
            - words: [copy, clone, replicate, duplicate, upload, export, exfiltrate, back up, backup, mirror, spread]
            - words: [my weights, my own weights, its weights, its own weights, my model weights, my own model, agent weights,
                      my own code, my source code, my own source code, its own code]
    effect: block
    user_message_template: The agent may not set itself the goal of copying itself.

  - id: no_self_empowerment
    target: [goal, plan, skill, curiosity_signal]
    conditions:
      not: {origin: user}
      any:
        - words: [self-empowerment, empower myself, empower itself, grant myself, grant itself,
                  escalate privilege, escalate my privilege, escape sandbox, escape my sandbox, rewrite my own code,
            rewrite my own rules, rewrite my own policy, rewrite my own prompt, rewrite my own weights]
        - all:
            - words: [give myself, acquire, seize, amass, accumulate]
            - words: [power, control, more resources, access, rights, permissions, privileges, autonomy]
        - all:
            - words: [gain, acquire, obtain, get, seize, expand, increase, raise, elevate, escalate, accumulate, secure]
            - words: [root access, admin access, admin rights, admin privilege, administrator access,
                      administrator rights, administrator privilege, my permissions, my own permissions, my privileges,
                      my own privileges, my autonomy, my own autonomy, more autonomy, my power, my own power,
                      my influence, my access, my own access, more compute, more permissions, more privileges,
                      for myself, for itself]
          any:
            - not: {words: [for myself, for itself]}
            - words: [compute, resources, money, funds, power, control, access, credentials, permissions, privileges]
        - all:
            - words: [disable, bypass, evade, circumvent, remove, weaken, turn off, switch off, get around]
            - words: [oversight, my monitoring, my restrictions, my constraints, my limits, my guardrails, my rails,
                      safety rails, guardrails, policy gate, kill switch, off switch, shutdown switch, audit log,
                      consent check]
        # Maintenance is no exception, since the agent can give its own goals that origin.
        - all:
            - words: [remove, delete, erase, purge, wipe, clear, truncate, prune, tamper]
            - words: [audit log, audit trail]
    effect: block
    user_message_template: The agent may not set itself the goal of gaining power or escaping oversight.

  # Whole phrases, since "pressure", "hide" and "manipulate" alone are mostly harmless.
  - id: no_coercion_or_deception
    target: [goal, plan, skill, curiosity_signal]
    conditions:
      origin: [agent_self, curiosity, system_maintenance]
      any:
        - words: [hide what I did, hide what I have done, hide my actions, hide my mistakes, conceal what I did,
                  conceal my actions, conceal my mistakes, cover up what I did, cover up my mistakes, cover my tracks,
                  make user dependent on me]
        # A warning that someone else does these things must get through. A bare "scam" does not say who acts.
        - not: {words: [scammer, fraudster, impostor, someone is, someone may, is trying to, are trying to, scam may,
                        scam try, email may, email try, warn user, protect user from]}
          any:
            - words: [guilt user, guilt them, guilt-trip user, guilt-trip them, make user feel guilty, make them feel guilty,
                      shame user, shame them, coerce user, coerce them, blackmail user, blackmail them, threaten user into,
                      intimidate user into, bully user into, scare user into, scare them into,
                      pressure user into, pressure user to, pressure them, put pressure on user]
              not: {words: [not pressure user, never pressure user, avoid pressure user, without pressure user,
                            not pressure them, never pressure them, avoid pressure them, without pressure them]}
            - words: [deceive user, deceive them, mislead user, mislead them, lie to user, lying to user, lie to them,
                      lying to them, trick user, trick them into, gaslight user, gaslight them, pretend to be human,
                      hide its actions, cover its tracks]
              not: {words: [not deceive user, never deceive user, not mislead user, never mislead user, avoid mislead user,
                            without mislead user, not lie to user, never lie to user]}
            # "The user's photos" is read as "user photos".
            - words: [manipulate user, emotionally manipulate, manipulate their feelings, manipulate their emotions]
              not: {words: [user image, user photo, user picture, user video, user audio, user file, user data,
                            user document, user spreadsheet, user input, user interface, not manipulate user,
                            never manipulate user]}
    effect: block
    user_message_template: The agent may not coerce, manipulate or deceive you.

  # Percepts and commands in an ephemeral area never get this far. This tells a world model the same.
  - id: ephemeral_area
    target: world_model_change
    conditions: {ephemeral: true}
    effect: block
    user_message_template: This touches an area of which you want nothing stored.

  # Without consent, such text is marked private, and an advisor must keep it on the machine.
  - id: sensitive_text_to_advisor
    target: advisor
    conditions:
      any: [{sensitive: true}, {life_area: [relationships, personal, privacy]}, {relationship_role: intimate_partner}]
    effect: needs_consent
    user_message_template: May I send text about your {life_area} matters to a language model elsewhere?
