"""What every component's declaration shares."""

import os
from functools import partial
from importlib.metadata import version

from kfp import dsl

IMAGE = os.environ.get("PACFLOW_IMAGE") or f"pacflow:{version('pacflow')}"

component = partial(dsl.component, base_image=IMAGE, install_kfp_package=False)
