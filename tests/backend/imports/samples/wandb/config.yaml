wandb_version: 1

exp_name:
  value: c51
env_id:
  value: CartPole-v1
seed:
  value: 2
learning_rate:
  value: 1.0e-05
_wandb:
  value:
    t: {}
