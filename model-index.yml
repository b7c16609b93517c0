Import:
- configs/heart/metafile.yml
- configs/heart_plus/metafile.yml
- configs/supervised/metafile.yml
- configs/weak/metafile.yml
