"""Train on the source and adapt to the target, or train from sentences alone."""

import argparse

from heart_mm.cli.options import add_config_arguments, config_from
lazy from heart_mm.apis.runs import NO_VALIDATION, train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        '--source-checkpoint', help='a model trained on the source; skips the source stage'
    )
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help="continue a run (default: from the work folder's last.pth, if there is one)",
    )
    parser.add_argument(
        '--amp', action='store_true', help='use bfloat16 where the hardware has it, in any config'
    )
    parser.add_argument('--no-validate', action='store_true', help='do not score while training')
    parser.add_argument(
        '--auto-scale-lr', action='store_true', help='scale the rates with the samples in a step'
    )
    parser.add_argument('--seed', type=int, help="(default: the config's, or else 0)")
    parser.add_argument('--diff-rank-seed', action='store_true', help='seed each process apart')
    parser.add_argument('--deterministic', action='store_true', help='deterministic CUDA kernels')


def run(args: argparse.Namespace) -> None:
    cfg = config_from(args)

    if args.source_checkpoint:
        cfg.train_cfg.source_checkpoint = args.source_checkpoint
    if args.amp:
        cfg.model.get('grounder', cfg.model).precision = 'auto'
    if args.no_validate:
        cfg.merge_from_dict(NO_VALIDATION)
    if args.auto_scale_lr:
        cfg.merge_from_dict({'auto_scale_lr.enable': True})
    flags = {name: True for name in ('diff_rank_seed', 'deterministic') if getattr(args, name)}
    cfg.randomness = {'seed': 0, **cfg.get('randomness', {}), **flags}
    train(cfg, resume=args.resume == 'auto' or args.resume or False, seed=args.seed)
