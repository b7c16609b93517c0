"""STCAT (Jin et al., NeurIPS 2022), written from a specification of its released model."""
