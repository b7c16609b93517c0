import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class BuildWithConfigs(build_py):
    """As in OpenMMLab's wheels, the configs, tools and model index travel in `.mim/`."""

    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, 'heart_mm', '.mim')
        shutil.rmtree(folder, ignore_errors=True)
        for name in ('configs', 'tools'):
            shutil.copytree(name, folder / name, ignore=shutil.ignore_patterns('__pycache__'))
        shutil.copy('model-index.yml', folder)


setup(
    packages=find_packages(include=['heart_mm*']),
    package_data={'': ['*.html']},
    cmdclass={'build_py': BuildWithConfigs},
)
