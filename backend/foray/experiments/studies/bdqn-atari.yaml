title: BDQN against DDQN on 15 Atari games
description: >-
  The BDQN paper's Figure 3 and Tables 2 and 3, with its budget for each game. It plays by the
  default protocol, not that of the authors' code. The notes under the paper tables say what that
  means for the published scores.
view:
  baseline: ddqn
  line: [human]
sizes:
  small:
    cost: 2.4M steps with the quick presets. About eight hours on one core; much less on a GPU.
    launch:
      agents:
        - {algorithm: bdqn, preset: quick}
        - {algorithm: ddqn, preset: quick}
      environments: [Pong, Enduro, Assault]
      seeds: [0]
      steps: 400000
  full:
    cost: 5.4 billion steps. About three GPU-weeks at 10M steps an hour.
    launch:
      agents:
        - {algorithm: bdqn, preset: paper, params: {emulators: 8}}
        - {algorithm: ddqn, preset: paper, params: {emulators: 8}}
      environments:
        - {name: Pong, steps: 5000000}
        - {name: Enduro, steps: 30000000}
        - {name: Atlantis, steps: 40000000}
        - {name: BankHeist, steps: 40000000}
        - {name: Centipede, steps: 40000000}
        - {name: ChopperCommand, steps: 40000000}
        - {name: CrazyClimber, steps: 40000000}
        - {name: DemonAttack, steps: 40000000}
        - {name: BattleZone, steps: 50000000}
        - {name: BeamRider, steps: 70000000}
        - {name: Alien, steps: 100000000}
        - {name: Amidar, steps: 100000000}
        - {name: Assault, steps: 100000000}
        - {name: Asterix, steps: 100000000}
        - {name: Asteroids, steps: 100000000}
      seeds: [0, 1, 2]
