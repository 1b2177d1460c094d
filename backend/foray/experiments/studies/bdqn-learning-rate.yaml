title: DDQN at BDQN's learning rate
description: >-
  The BDQN paper's Figure 4: does BDQN only look better because its learning rate is ten times
  DDQN's? The paper's text does not name the figure's game, so this takes Assault, on which it tuned.
view:
  baseline: ddqn(learning_rate=0.00025)
sizes:
  small:
    cost: 1.2M steps with the quick presets. About four hours on one core; much less on a GPU.
    launch:
      agents:
        - {algorithm: bdqn, preset: quick}
        - {algorithm: ddqn, preset: quick, grid: &rates {learning_rate: [0.00025, 0.0025]}}
      environments: [Assault]
      seeds: [0]
      steps: 400000
  full:
    cost: 180M steps. About 18 GPU-hours at 10M steps an hour.
    launch:
      agents:
        - {algorithm: bdqn, preset: paper, params: {emulators: 8}}
        - {algorithm: ddqn, preset: paper, params: {emulators: 8}, grid: *rates}
      environments: [Assault]
      seeds: [0, 1, 2]
      steps: 20000000
