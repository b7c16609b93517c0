"""The names of the released weights, in terms of ours."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from heart_mm.models.files.weights import Weights

# Inside the authors' transformers. A key of RoBERTa or ResNet holds none of these words.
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


@dataclass(frozen=True)
class KeyMap:
    modules: Mapping[str, str]  # the first prefix that matches names the module
    unused: str  # a pattern for the keys that the released model never reads

    def rename(self, key: str) -> str | None:
        """Our name for a released key, or None if it is unused or of an unknown module."""
        prefix = next((prefix for prefix in self.modules if key.startswith(prefix)), None)
        if prefix is None or self.is_unused(key):
            return None
        return self.modules[prefix] + PART.sub(lambda word: PARTS[word[0]], key[len(prefix) :])

    def is_unused(self, key: str) -> bool:
        return re.search(self.unused, key) is not None

    def convert(self, released: Mapping[str, Tensor]) -> Weights:
        return {
            name: value.squeeze(1) if key.endswith('.te') else value
            for key, value in released.items()
            if (name := self.rename(key))
        }


_UNUSED_ROBERTA = r'\.pooler\.|\.position_ids$'

STCAT_KEYS = KeyMap(
    modules={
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
    },
    # The last is a second name of the box head.
    unused=_UNUSED_ROBERTA
    + r'|^ground_encoder\.fusion\.|\.ca_qtime_proj\.|\.decoder\.bbox_embed\.',
)

MDETR_KEYS = KeyMap(
    modules={
        'backbone.0.': 'visual_encoder.backbone.',
        'input_proj.': 'visual_encoder.projection.',
        'transformer.text_encoder.': 'text_encoder.body.model.',
        'transformer.resizer.fc.': 'text_encoder.projection.',
        'transformer.resizer.layer_norm.': 'text_encoder.norm.',
        'transformer.encoder.': 'cross_encoder.',
        'transformer.decoder.': 'decoder.',
        'query_embed.weight': 'query',
        'bbox_embed.': 'box_head.',
    },
    unused=_UNUSED_ROBERTA,
)

TUBEDETR_KEYS = KeyMap(
    modules={
        **MDETR_KEYS.modules,
        'transformer.fast_': 'cross_encoder.fast_',
        'transformer.time_embed.te': 'time.table',
        'sted_embed.': 'boundary_head.',
    },
    unused=_UNUSED_ROBERTA,
)
