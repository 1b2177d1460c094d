title: BDQN's prior and noise
description: >-
  The grid of the BDQN paper's A.2 over the prior, the noise and the regression's batch, on Assault.
  The paper scored it on a pretrained DQN's features; here each setting trains from the start. The
  small size runs the two variances on CartPole.
view:
  view: grid
sizes:
  small:
    cost: 360k steps. About ten minutes on one core.
    launch:
      agents:
        - algorithm: bdqn
          grid: &variances {prior_variance: [0.001, 0.1, 1], noise_variance: [1, 10]}
      environments: [CartPole-v1]
      seeds: [0, 1]
      steps: 30000
  full:
    cost: 180M steps. About 18 GPU-hours at 10M steps an hour.
    launch:
      agents:
        - algorithm: bdqn
          preset: paper
          params: {emulators: 8}
          grid: {<<: *variances, posterior_batch: [10000, 100000]}
      environments: [Assault]
      seeds: [0, 1, 2]
      steps: 5000000
