Collections:
- Name: STCAT and TubeDETR
  README: docs/base-models.md

# No trained weights are published.
Models:
- Name: supervised/stcat_hcstvg_v1
  Config: configs/supervised/stcat_hcstvg_v1.py
  In Collection: STCAT and TubeDETR
- Name: supervised/stcat_hcstvg_v2
  Config: configs/supervised/stcat_hcstvg_v2.py
  In Collection: STCAT and TubeDETR
- Name: supervised/stcat_vidstg
  Config: configs/supervised/stcat_vidstg.py
  In Collection: STCAT and TubeDETR
- Name: supervised/tubedetr_hcstvg_v1
  Config: configs/supervised/tubedetr_hcstvg_v1.py
  In Collection: STCAT and TubeDETR
- Name: supervised/tubedetr_hcstvg_v2
  Config: configs/supervised/tubedetr_hcstvg_v2.py
  In Collection: STCAT and TubeDETR
- Name: supervised/tubedetr_vidstg
  Config: configs/supervised/tubedetr_vidstg.py
  In Collection: STCAT and TubeDETR
