"""The package's own encoders, one family a file. Each file here is imported, and so registers its `EncoderSpec`s."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
