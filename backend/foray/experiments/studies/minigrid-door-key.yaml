title: Five ways to explore MiniGrid's DoorKey
description: >-
  Nothing pays until the agent has fetched a key, opened a door and reached the goal. All agents
  share three-step returns and a discount of 0.9. The small size runs their presets. The full size
  gives each the same search first. It needs the minigrid extra.
view:
  baseline: ddqn
sizes:
  small:
    cost: 200k steps. About five minutes on one core.
    launch:
      agents:
        - {algorithm: hyperagent, params: &shared {n_step: 3, discount: 0.9}}
        - {algorithm: bdqn, params: *shared}
        - {algorithm: ddqn, params: *shared}
        - {algorithm: noisy_dqn, params: *shared}
        - {algorithm: rnd_dqn, params: *shared}
      environments: [MiniGrid-DoorKey-5x5-v0]
      seeds: [0]
      steps: 40000
  full:
    cost: 2.7M steps. About an hour on one core.
    launch:
      # The default spaces also cover Atari's long runs, and eight short trials would be lost in them.
      agents:
        - algorithm: hyperagent
          params: *shared
          search:
            <<: &learning
              learning_rate: {low: 0.0001, high: 0.003, log: true}
              target_period: {low: 8, high: 500, log: true}
            prior_scale: {low: 0.003, high: 0.3, log: true}
            head_scale: {low: 0.1, high: 1, log: true}
        - algorithm: bdqn
          params: *shared
          search:
            <<: *learning
            prior_variance: {low: 0.001, high: 1, log: true}
            noise_variance: {low: 0.001, high: 1, log: true}
        - algorithm: ddqn
          params: *shared
          search:
            <<: *learning
            epsilon_end: &epsilon_end {low: 0.01, high: 0.3, log: true}
            epsilon_steps: {low: 2000, high: 30000, log: true}
        - algorithm: noisy_dqn
          params: *shared
          search:
            <<: *learning
            initial_noise: {low: 0.05, high: 2, log: true}
        - algorithm: rnd_dqn
          params: *shared
          search:
            <<: *learning
            epsilon_end: *epsilon_end
            bonus_scale: {low: 0.0001, high: 0.1, log: true}
      environments: [MiniGrid-DoorKey-5x5-v0]
      seeds: [0, 1, 2, 3, 4]
      steps: 60000
      tuning: {trials: 8, seeds: [100], steps: 30000}
