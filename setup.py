from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup

# The configs travel inside the package, so that names such as heart/stcat_tiny work anywhere.
CONFIGS = ['heart_mm.configs'] + [
    f'heart_mm.configs.{folder}'
    for folder in find_namespace_packages('configs', exclude=['*__pycache__'])
]

setup(
    packages=find_packages(include=['heart_mm*']) + CONFIGS,
    package_dir={'heart_mm': 'heart_mm', 'heart_mm.configs': 'configs'},
    install_requires=Path('requirements.txt').read_text().splitlines(),
)
