Collections:
- Name: The default recipe
  README: docs/method.md

# No trained weights are published.
Models:
- Name: heart_plus/features
  Config: configs/heart_plus/features.py
  In Collection: The default recipe
- Name: heart_plus/features_oracle
  Config: configs/heart_plus/features_oracle.py
  In Collection: The default recipe
- Name: heart_plus/features_source_only
  Config: configs/heart_plus/features_source_only.py
  In Collection: The default recipe
- Name: heart_plus/owlvit
  Config: configs/heart_plus/owlvit.py
  In Collection: The default recipe
- Name: heart_plus/stcat_i2o
  Config: configs/heart_plus/stcat_i2o.py
  In Collection: The default recipe
- Name: heart_plus/stcat_r2m
  Config: configs/heart_plus/stcat_r2m.py
  In Collection: The default recipe
- Name: heart_plus/stcat_tiny
  Config: configs/heart_plus/stcat_tiny.py
  In Collection: The default recipe
- Name: heart_plus/stcat_tiny_few_labels
  Config: configs/heart_plus/stcat_tiny_few_labels.py
  In Collection: The default recipe
- Name: heart_plus/stcat_tiny_oracle
  Config: configs/heart_plus/stcat_tiny_oracle.py
  In Collection: The default recipe
- Name: heart_plus/stcat_tiny_source_free
  Config: configs/heart_plus/stcat_tiny_source_free.py
  In Collection: The default recipe
- Name: heart_plus/stcat_tiny_source_only
  Config: configs/heart_plus/stcat_tiny_source_only.py
  In Collection: The default recipe
