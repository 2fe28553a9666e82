import os
import tempfile
from pathlib import Path

# Four virtual devices test sharding on any machine. Set before JAX starts.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ.setdefault("SCDJAX_CACHE", str(Path(tempfile.gettempdir()) / f"scdjax-tests-{os.getuid()}"))

import hypothesis

from scdjax import runtime

runtime.configure()
hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
hypothesis.settings.load_profile("quick")
