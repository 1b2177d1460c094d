title: Dropout as exploration
description: >-
  The BDQN paper's Figure 5 and Table 4: DDQN that explores by dropout, against BDQN, plain DDQN and
  random actions.
view:
  baseline: ddqn
sizes:
  small:
    cost: 1.6M steps with the quick presets. About four hours on one core; much less on a GPU.
    launch:
      agents:
        - {algorithm: bdqn, preset: quick}
        - {algorithm: ddqn, preset: quick}
        - {algorithm: dropout_ddqn, preset: quick}
        - {algorithm: random}
      environments: [Pong]
      seeds: [0]
      steps: 400000
  full:
    cost: 1.4 billion steps. About four GPU-days at 10M steps an hour, and four core-days for random.
    launch:
      agents:
        - {algorithm: bdqn, preset: paper, params: {emulators: 8}}
        - {algorithm: ddqn, preset: paper, params: {emulators: 8}}
        - {algorithm: dropout_ddqn, preset: paper, params: {emulators: 8}}
        - {algorithm: random}
      environments:
        - {name: Pong, steps: 5000000}
        - {name: Enduro, steps: 30000000}
        - {name: Atlantis, steps: 40000000}
        - {name: CrazyClimber, steps: 40000000}
      seeds: [0, 1, 2]
