title: BDQN against DDQN on MinAtar
description: >-
  The BDQN paper's comparison on five miniature Atari games, so that it fits on a laptop. It needs
  the minatar extra.
view:
  view: auppr
  baseline: ddqn
sizes:
  small:
    cost: 750k steps. About ten minutes on one core.
    launch: &small
      agents: [bdqn, ddqn, random]
      environments: [minatar]
      seeds: [0]
      steps: 50000
  full:
    cost: 15M steps. About two hours on one core.
    launch:
      <<: *small
      seeds: [0, 1, 2, 3, 4]
      steps: 200000
