title: HyperAgent, BDQN and DDQN on MinAtar, tuned alike
description: >-
  Each agent gets the same search, with one setting for all five games, and its winner is reported
  on seeds that the search never saw. It needs the minatar extra.
view:
  view: auppr
  baseline: ddqn
sizes:
  small:
    cost: 1.7M steps. About half an hour on one core.
    launch: &small
      # The default spaces also cover Atari's long runs, and a few short trials would be lost in them.
      agents:
        - algorithm: hyperagent
          search:
            <<: &learning
              learning_rate: {low: 0.0002, high: 0.003, log: true}
              target_period: {low: 16, high: 1000, log: true}
            prior_scale: {low: 0.01, high: 1, log: true}
            head_scale: {low: 0.1, high: 1, log: true}
            target_noise: {low: 0.003, high: 1, log: true}
        - algorithm: bdqn
          search:
            <<: *learning
            prior_variance: {low: 0.001, high: 1, log: true}
            noise_variance: {low: 0.001, high: 1, log: true}
        - algorithm: ddqn
          search:
            <<: *learning
            epsilon_end: {low: 0.003, high: 0.1, log: true}
            epsilon_steps: {low: 4000, high: 40000, log: true}
      environments: [minatar]
      seeds: [0]
      steps: 50000
      # Freeway's episodes end only every 20,008 steps, with 8 emulators.
      tuning: {trials: 3, seeds: [100], steps: 21000}
  full:
    cost: 19.9M steps. About five hours on one core.
    launch:
      <<: *small
      seeds: [0, 1, 2, 3, 4]
      steps: 200000
      tuning: {trials: 8, seeds: [100], steps: 41000}
