"""Only the C extension is declared here; everything else is in setup.cfg."""

from setuptools import setup

setup(cffi_modules=["native/build.py:builder"])
