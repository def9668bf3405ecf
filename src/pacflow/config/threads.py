"""Variables that must be set before PyTorch is loaded."""

THREAD_SETTINGS = {
    # Its threads otherwise spin while they wait, which slows training fiftyfold when another program is busy.
    "OMP_WAIT_POLICY": "PASSIVE",
    "GOMP_SPINCOUNT": "10000",  # but waking them for each small operation costs a third of a step
}
