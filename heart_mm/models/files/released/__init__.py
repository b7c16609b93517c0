"""The checkpoints that the authors of STCAT, TubeDETR and MDETR released."""
