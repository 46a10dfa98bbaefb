"""A federation across machines, on Flower."""

import os

# Flower reads these when it is imported, so they are set before any module here can import it.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1", FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1"
)
