"""The names of STCAT's released weights, in terms of ours."""

import re
from collections.abc import Mapping

from torch import Tensor

# Never read by the released model, or a second name of its box head.
UNUSED = re.compile(
    r'\.pooler\.|\.position_ids$|^ground_encoder\.fusion\.|\.ca_qtime_proj\.|\.decoder\.bbox_embed\.'
)

# The first match names the module.
MODULES = {
    'vis_encoder.0.': 'visual_encoder.backbone.',
    'input_proj.': 'visual_encoder.projection.',
    'text_encoder.body.': 'text_encoder.body.model.',
    'text_encoder.resizer.fc.': 'text_encoder.projection.',
    'text_encoder.resizer.layer_norm.': 'text_encoder.norm.',
    'ground_encoder.encoder.': 'cross_encoder.',
    'ground_decoder.template_generator.': 'template.',
    'ground_decoder.decoder.': 'box_decoder.',
    'ground_decoder.temp_decoder.': 'time_decoder.',
    'ground_decoder.': '',
    'bbox_embed.': 'box_decoder.head.',
    'temp_embed.': 'boundary_head.',
    'action_embed.': 'actionness_head.',
}

# Inside the `ground_*` modules.
PARTS = {
    'time_embed.te': 'time.table',
    'frame_cls.weight': 'frame_token',
    'local_pos_embed.weight': 'frame_token_position',
    'video_cls.weight': 'video_token',
    'gamma_proj': 'gain',
    'beta_proj': 'shift',
    'anchor_proj': 'anchor',
    'content_proj': 'content',
    'ref_point_head': 'anchor_encoder',
    'query_scale': 'centre_scale',
    'sa_qcontent_proj': 'self_query',
    'sa_qtime_proj': 'self_query_time',
    'sa_qpos_proj': 'self_query_anchor',
    'sa_kcontent_proj': 'self_key',
    'sa_ktime_proj': 'self_key_time',
    'sa_kpos_proj': 'self_key_anchor',
    'sa_v_proj': 'self_value',
    'ca_qcontent_proj': 'cross_query',
    'ca_qpos_proj': 'cross_query_anchor',
    'ca_qpos_sine_proj': 'cross_query_centre',
    'ca_kcontent_proj': 'cross_key',
    'ca_kpos_proj': 'cross_key_place',
    'ca_v_proj': 'cross_value',
    'cross_attn.out_proj': 'cross_out',
    'cross_attn_image': 'cross_attention',
    'self_attn': 'self_attention',
    'linear1': 'feed_forward.expand',
    'linear2': 'feed_forward.reduce',
    'norm1': 'self_norm',
    'norm2': 'feed_forward.norm',
    'norm3': 'cross_norm',
    'norm4': 'feed_forward.norm',
}
PART = re.compile(rf'\b({"|".join(map(re.escape, PARTS))})\b')


def rename(key: str) -> str:
    """Our name for a released key. An unknown key keeps its name, so that loading reports it."""
    prefix = next((prefix for prefix in MODULES if key.startswith(prefix)), '')
    rest = key.removeprefix(prefix)
    if prefix.startswith('ground_'):
        rest = PART.sub(lambda match: PARTS[match[0]], rest)
    return MODULES.get(prefix, '') + rest


def convert_weights(released: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A released state dict as one that `STCAT` loads strictly."""
    return {
        rename(key): value.squeeze(1) if key.endswith('.te') else value
        for key, value in released.items()
        if not UNUSED.search(key)
    }
