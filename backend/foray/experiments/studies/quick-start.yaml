title: Quick start
description: >-
  BDQN and DDQN on CartPole, DeepSea and RiverSwim, and RLSPO on RiverSwim: a first look at
  Thompson sampling against ε-greedy exploration.
view:
  baseline: ddqn
sizes:
  small:
    cost: About seven minutes on two cores.
    launch: &small
      agents:
        - {algorithm: rlspo, environments: [RiverSwim]}
        - {algorithm: bdqn}
        - {algorithm: ddqn}
      environments:
        - {name: RiverSwim, episodes: 1000}
        - {name: DeepSea, params: {size: 10}, episodes: 2000}
        - {name: CartPole-v1, steps: 100000}
      seeds: [0, 1, 2]
  full:
    cost: About half an hour on two cores.
    launch:
      <<: *small
      seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
