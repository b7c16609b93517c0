Collections:
- Name: Weak grounding
  README: docs/weak-grounding.md
  Paper:
    Title: 'Not All Frames Are Equal: Weakly-Supervised Video Grounding with Contextual Similarity and Visual Clustering Losses'

# No trained weights are published.
Models:
- Name: weak/contextual_mil
  Config: configs/weak/contextual_mil.py
  In Collection: Weak grounding
- Name: weak/contextual_mil_as_released_tiny
  Config: configs/weak/contextual_mil_as_released_tiny.py
  In Collection: Weak grounding
- Name: weak/contextual_mil_ict_tiny
  Config: configs/weak/contextual_mil_ict_tiny.py
  In Collection: Weak grounding
- Name: weak/contextual_mil_ict_youcook2
  Config: configs/weak/contextual_mil_ict_youcook2.py
  In Collection: Weak grounding
- Name: weak/contextual_mil_tiny
  Config: configs/weak/contextual_mil_tiny.py
  In Collection: Weak grounding
  Results:
  - Task: Weakly Supervised Video Object Grounding
    Dataset: Generated kitchen things (mean of 3 seeds)
    Metrics:
      box_macro: 87.3
- Name: weak/contextual_mil_youcook2
  Config: configs/weak/contextual_mil_youcook2.py
  In Collection: Weak grounding
- Name: weak/contextual_mil_youcook2_videos
  Config: configs/weak/contextual_mil_youcook2_videos.py
  In Collection: Weak grounding
- Name: weak/ctxsim_tiny
  Config: configs/weak/ctxsim_tiny.py
  In Collection: Weak grounding
- Name: weak/ctxsim_youcook2
  Config: configs/weak/ctxsim_youcook2.py
  In Collection: Weak grounding
- Name: weak/dvsa_frame_tiny
  Config: configs/weak/dvsa_frame_tiny.py
  In Collection: Weak grounding
- Name: weak/dvsa_frame_youcook2
  Config: configs/weak/dvsa_frame_youcook2.py
  In Collection: Weak grounding
- Name: weak/dvsa_video_tiny
  Config: configs/weak/dvsa_video_tiny.py
  In Collection: Weak grounding
- Name: weak/dvsa_video_youcook2
  Config: configs/weak/dvsa_video_youcook2.py
  In Collection: Weak grounding
- Name: weak/groundr_tiny
  Config: configs/weak/groundr_tiny.py
  In Collection: Weak grounding
- Name: weak/groundr_youcook2
  Config: configs/weak/groundr_youcook2.py
  In Collection: Weak grounding
- Name: weak/loss_weighting_tiny
  Config: configs/weak/loss_weighting_tiny.py
  In Collection: Weak grounding
- Name: weak/loss_weighting_youcook2
  Config: configs/weak/loss_weighting_youcook2.py
  In Collection: Weak grounding
- Name: weak/visclus_tiny
  Config: configs/weak/visclus_tiny.py
  In Collection: Weak grounding
- Name: weak/visclus_youcook2
  Config: configs/weak/visclus_youcook2.py
  In Collection: Weak grounding
