Collections:
- Name: HEART
  README: docs/method.md
  Paper:
    Title: "Hierarchical Debiasing and Noisy Correction for Cross-domain Video Tube Retrieval"

# No trained weights are published.
Models:
- Name: heart/features
  Config: configs/heart/features.py
  In Collection: HEART
- Name: heart/owlvit
  Config: configs/heart/owlvit.py
  In Collection: HEART
- Name: heart/stcat_i2o
  Config: configs/heart/stcat_i2o.py
  In Collection: HEART
- Name: heart/stcat_r2m
  Config: configs/heart/stcat_r2m.py
  In Collection: HEART
- Name: heart/stcat_small
  Config: configs/heart/stcat_small.py
  In Collection: HEART
- Name: heart/stcat_tiny
  Config: configs/heart/stcat_tiny.py
  In Collection: HEART
- Name: heart/stcat_tiny_source_only
  Config: configs/heart/stcat_tiny_source_only.py
  In Collection: HEART
- Name: heart/tubedetr_i2o
  Config: configs/heart/tubedetr_i2o.py
  In Collection: HEART
- Name: heart/tubedetr_r2m
  Config: configs/heart/tubedetr_r2m.py
  In Collection: HEART
- Name: heart/tubedetr_tiny
  Config: configs/heart/tubedetr_tiny.py
  In Collection: HEART
- Name: heart/tubedetr_tiny_source_only
  Config: configs/heart/tubedetr_tiny_source_only.py
  In Collection: HEART
