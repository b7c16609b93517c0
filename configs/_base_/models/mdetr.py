# The encoders that STCAT and TubeDETR share at full size, and their start from MDETR.
model = dict(
    type='VTRDetector',
    grounder=dict(
        # A path or a URL. With None, the two parts below load their own pretrained weights.
        pretrained='https://zenodo.org/record/4721981/files/pretrained_resnet101_checkpoint.pth',
        backbone=dict(type='FrozenNormResNet', depth=101, pretrained='timm/resnet101.tv_in1k'),
        text_encoder=dict(type='TransformerTextEncoder', name='FacebookAI/roberta-base'),
        precision='auto',
    ),
)
