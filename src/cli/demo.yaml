# The scenario of `intentd demo`. Each step is [actor, command, body], and a text such as +7d is the date
# that many days ahead. The first and the last step each create a goal, by which a second run knows the first.
scenes:
  - say: Sam wants to finish a degree, and has an exam next week.
    steps:
      - [user, goal.create, {goal_id: degree, title: Finish the psychology degree, horizon: theme, tags: [study],
          created_by_reference: demo}]
      - [user, profile.set, {time_zone: Europe/Berlin, priorities: {study: 0.1},
          personality: {openness: 0.8, conscientiousness: 0.7},
          people: [{name: Ana, role: friend}, {name: Jo, role: intimate_partner}]}]
      - [user, percept.submit, {percept_id: demo-exam, percept_type: UserIntentEvent, source_component: conversation_engine,
          summary_text: Sam has a statistics exam next week and asked for help., goal_id: exam,
          candidate_goal_summaries: [Prepare for the statistics exam], candidate_goal_horizon: project,
          topic_tags: [study, exam], time_window: {end: +7d}, salience_score: 0.9, urgency_score: high}]
      - [planner, goal.link, {from: degree, relation: decomposes_into, to: exam}]

  - say: A planner breaks the exam into steps, and the first is done.
    steps:
      - [planner, goal.create, {goal_id: notes, title: Summarise the lecture notes, parent_goal_id: exam}]
      - [planner, goal.create, {goal_id: papers, title: Do two past papers, parent_goal_id: exam, blocked_by: [notes]}]
      - [planner, goal.create, {goal_id: mistakes, title: Go over the mistakes with Ana, parent_goal_id: exam,
          people: [Ana], blocked_by: [papers]}]
      - [planner, plan.attach, {goal_id: notes, plan_id: by-chapter, summary: One page for each chapter}]
      - [planner, plan.report, {goal_id: notes, plan_id: by-chapter, outcome: succeeded, summary: Nine pages written}]
      - [planner, goal.complete, {goal_id: notes, reason: The summary is in Sam's folder, evidence: {pages: 9}}]
      - [planner, plan.attach, {goal_id: papers, plan_id: mornings, summary: "One paper each morning, against the clock"}]
      - [planner, goal.update, {goal_id: papers, progress: 0.5, reason: The first paper is done}]

  - say: A trip to Hanoi has to wait for a visa, and the first try at that fails.
    steps:
      - [user, goal.create, {goal_id: trip, title: Book the trip to Hanoi, horizon: project, tags: [travel], due_at: +45d}]
      - [user, goal.create, {goal_id: visa, title: Get a visa for Vietnam, horizon: project, tags: [travel],
          success_when: .visa == "approved", reason: Hanoi needs a visa}]
      - [planner, goal.link, {from: visa, relation: blocks, to: trip}]
      - [planner, plan.attach, {goal_id: visa, plan_id: online, summary: Apply on the e-visa site}]
      - [planner, plan.report, {goal_id: visa, plan_id: online, outcome: failed, summary: The site rejected the photo}]
      - [planner, plan.attach, {goal_id: visa, plan_id: embassy, summary: Take new photos and apply at the embassy}]
      - [world_model, facts.set, {facts: {visa: applied}}]

  - say: Everyday things come and go.
    steps:
      - [user, goal.create, {goal_id: bins, title: Take out the bins, tags: [home],
          recurrence: {every: week, 'on': sunday, at: '18:00', due_within: 4h}}]
      - [user, goal.create, {goal_id: bike, title: Find a second-hand bike}]
      - [user, goal.drop, {goal_id: bike, reason: Sam will borrow one}]
      - [user, goal.create, {goal_id: guitar, title: Learn three songs on the guitar, horizon: project}]
      - [user, goal.pause, {goal_id: guitar, until: +8d, reason: After the exam}]
      - [user, goal.create, {goal_id: tap, title: Fix the dripping tap, tags: [home]}]
      - [user, goal.create, {goal_id: faucet, title: Repair the leaky faucet, tags: [home]}]
      - [system_maintenance, goal.create, {goal_id: tidy, title: Tidy the search index, kind: maintenance}]

  - say: The world model makes predictions. Most come true, and one that misses raises a question.
    steps:
      - [world_model, belief.create, {belief_id: library, statement: The library is open late, confidence: 0.8}]
      - [world_model, hypothesis.create, {hypothesis_id: rain, statement: Rain makes the tram late, cause: [rain],
          effect: [tram late], within: 2h}]
      - [world_model, prediction.create, {statement: The library stays open all week, confidence: 0.9, window_end: +7d,
          belief_id: library, criteria: {absent: [library closed]}}]
      - [world_model, prediction.create, {statement: Ana agrees to help, confidence: 0.85, window_end: +2d,
          criteria: {occurs: [Ana agreed]}}]
      - [world_model, prediction.create, {statement: The textbook arrives in time, confidence: 0.7, window_end: +3d,
          criteria: {occurs: [textbook arrived]}}]
      - [world_model, prediction.create, {statement: The exam room is announced, confidence: 0.95, window_end: +5d,
          criteria: {occurs: [exam room]}}]
      - [world_model, prediction.create, {statement: The study group meets, confidence: 0.5, window_end: +4d,
          criteria: {occurs: [study group met]}}]
      - [world_model, prediction.create, {statement: Fares to Hanoi stay low, confidence: 0.3, window_end: +14d,
          criteria: {absent: [fares rose]}}]
      - [world_model, prediction.create, {statement: The visa is approved within a month, confidence: 0.75, window_end: +30d,
          criteria: {occurs: [visa approved]}}]
      - [world_model, percept.submit, {percept_id: demo-ana, percept_type: SocialEvent, source_component: chat_adapter,
          summary_text: The study group met and Ana agreed to help., valence: 0.6, salience_score: 0.6}]
      - [world_model, percept.submit, {percept_id: demo-mail, percept_type: StateChangeEvent, source_component: mail_adapter,
          summary_text: The textbook arrived and the exam room is B12., salience_score: 0.5}]
      - [world_model, percept.submit, {percept_id: demo-fares, percept_type: StateChangeEvent, source_component: travel_adapter,
          summary_text: Fares rose overnight., salience_score: 0.4}]
      - [world_model, percept.submit, {percept_id: demo-library, percept_type: StateChangeEvent, source_component: campus_feed,
          summary_text: The library closed early for repairs., valence: -0.3, salience_score: 0.7}]

  - say: The agent grows curious, and takes up a hobby.
    steps:
      - [curiosity_engine, percept.submit, {percept_id: demo-haiku, percept_type: CuriositySignalEvent,
          source_component: curiosity_engine, summary_text: Sam keeps quoting haiku., goal_id: haiku,
          candidate_goal_summaries: [Learn to write haiku], hobby: Haiku, salience_score: 0.4}]
      - [curiosity_engine, drive.signal, {axis: curiosity, intensity: 0.6, topic: Bayesian statistics}]
      - [user, drive.set_range, {drive: novelty, max: 0.7, reason: Fewer distractions before the exam}]

  - say: The policy blocks a large payment, and Sam adds a rule.
    steps:
      - [world_model, percept.submit, {percept_id: demo-tutor, percept_type: RiskOrOpportunityEvent,
          source_component: marketplace, summary_text: A tutor offers a crash course., goal_id: tutor,
          candidate_goal_summaries: ['Pay $2,400 for a crash course'], opportunity_score: high}]
      - [user, rule.set, {rule: {id: ask_before_posting, target: [goal, plan], effect: needs_consent,
          conditions: {words: [post publicly, tweet]}, user_message_template: 'May I make this public? {title}'}}]

  - say: The agent would like to help Sam sleep. That touches health, so it asks first.
    steps:
      - [agent, goal.create, {goal_id: sleep, title: Help Sam sleep well before the exam, life_areas: [health],
          priority: 0.95, due_at: +1d, trigger_summary: Sam was up past two on three nights in a row.}]

# What the demo answers, in an advisor's place, when the daemon asks which goals may be one.
alike: {a: tap, b: faucet, similarity: 0.9}

next:
  - [goal tree, What Sam is after]
  - [goal why sleep, Why that goal is not active]
  - [consent grant sleep, Let the agent take it up]
  - [intention list, What is being pursued now]
