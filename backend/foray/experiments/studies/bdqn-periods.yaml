title: BDQN's periods
description: >-
  The grid of the BDQN paper's A.2 over how often the posterior is rebuilt and how often it is drawn
  from, on Assault. The small size runs it on CartPole, with every period 50 times shorter.
view:
  view: grid
sizes:
  small:
    cost: 240k steps. About seven minutes on one core.
    launch:
      agents:
        - algorithm: bdqn
          params: {sample_each_episode: false, target_period: 200}
          grid: {posterior_period: [200, 2000], sample_period: [2, 20]}
      environments: [CartPole-v1]
      seeds: [0, 1]
      steps: 30000
  full:
    cost: 60M steps. About six GPU-hours at 10M steps an hour.
    launch:
      agents:
        - algorithm: bdqn
          preset: paper
          params: {emulators: 8}
          grid: {posterior_period: [10000, 100000], sample_period: [100, 1000]}
      environments: [Assault]
      seeds: [0, 1, 2]
      steps: 5000000
