import numpy as np


def assert_alike(found, expected, any_order=False, label=""):
    """Floats may differ by a fused multiply-add. Atomics may fill a list in any order."""
    for ours, theirs in zip(found, expected, strict=True):
        if not isinstance(ours, np.ndarray) or np.array_equal(ours, theirs):
            continue
        if any_order:
            ours, theirs = np.sort(ours, axis=None), np.sort(theirs, axis=None)
        if ours.dtype.kind not in "fc":
            np.testing.assert_array_equal(ours, theirs, label)
            continue
        share = 2e-3 if ours.dtype == np.float16 else 2e-5
        typical = np.median(abs(theirs[np.isfinite(theirs)].astype(np.complex128)))
        np.testing.assert_allclose(ours, theirs, rtol=share, atol=share * typical, err_msg=label)
