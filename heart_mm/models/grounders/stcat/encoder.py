import torch
from torch import nn

from heart_mm.models.features import FrameFeatures, FusedFeatures, Tokens
from heart_mm.models.layers.positions import TimeTable
from heart_mm.models.layers.transformer import EncoderLayer, LayerShape


class CrossModalEncoder(nn.Module):
    """Attention within each frame and its sentence, in turn with attention across frames.

    A learnt token leads each frame, and another leads the clip. Only they cross between frames.
    """

    def __init__(self, shape: LayerShape, layers: int, max_frames: int) -> None:
        super().__init__()
        self.spatial_layers = nn.ModuleList(EncoderLayer(shape) for _ in range(layers))
        self.temporal_layers = nn.ModuleList(EncoderLayer(shape) for _ in range(layers))
        self.time = TimeTable(max_frames + 1, shape.width)
        self.frame_token = nn.Parameter(torch.zeros(1, shape.width))
        self.frame_token_position = nn.Parameter(torch.zeros(1, shape.width))
        self.video_token = nn.Parameter(torch.zeros(1, shape.width))

    def forward(self, frames: FrameFeatures, text: Tokens) -> FusedFeatures:
        layout, clips = frames.layout, len(text.mask)
        lead_mask = text.mask.new_ones(clips, 1)

        # Each real frame is a sequence [frame token, cells, words]: (F, 1 + N + L, D).
        memory, memory_mask, places = frames.beside(text)
        lead = self.frame_token.expand(len(memory), 1, -1)
        mask = torch.cat([layout.repeat(lead_mask), memory_mask], dim=1)
        positions = torch.cat([self.frame_token_position.expand_as(lead), places], dim=1)

        # Each clip is a sequence [video token, frame tokens]: (B, 1 + T, D).
        video = self.video_token.expand(clips, 1, -1)
        clip_mask = torch.cat([lead_mask, layout.mask], dim=1)
        time = self.time(clip_mask.shape[1])

        for spatial, temporal in zip(self.spatial_layers, self.temporal_layers, strict=True):
            tokens = torch.cat([lead, memory], dim=1)
            lead, memory = spatial(tokens, positions, mask).split([1, memory.shape[1]], dim=1)
            clip = torch.cat([video, layout.pad(lead.squeeze(1))], dim=1)
            video, frame_tokens = temporal(clip, time, clip_mask).tensor_split([1], dim=1)
            lead = layout.pack(frame_tokens)[:, None]
        return FusedFeatures(
            memory.contiguous(), memory_mask, places, frame_tokens, video.squeeze(1), layout
        )
