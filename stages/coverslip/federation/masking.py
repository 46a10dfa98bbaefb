"""Secure sums: every pair of clients shares a mask, which one adds and the other subtracts."""

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from coverslip.core.errors import CoverslipError
from coverslip.core.keystream import Keystream

BLOCK = 2**14  # values at a time, so that the work stays in the cache


def fresh_keys() -> tuple[bytes, str]:
    """A private key from the operating system's randomness, and its public key in hex."""
    key = X25519PrivateKey.generate()
    return key.private_bytes_raw(), key.public_key().public_bytes_raw().hex()


def masked(values: np.ndarray, bound: float, private_key: bytes, public_keys: list[str]) -> np.ndarray:
    """`values` as uint32 noise that cancels only in the sum over all of `public_keys`, this client's among them."""
    key = X25519PrivateKey.from_private_bytes(private_key)
    own = key.public_key().public_bytes_raw().hex()
    others = set(public_keys) - {own}
    if not others or len(others) != len(public_keys) - 1:
        raise CoverslipError("a secure sum needs two clients or more, each with a fresh key of its own")
    masks = [(np.add if own < other else np.subtract, _shared_stream(key, other)) for other in others]
    steps = _steps_per_unit(bound, len(public_keys))
    words = np.empty(len(values), np.uint32)
    for start in range(0, len(values), BLOCK):
        block = words[start : start + BLOCK]
        # Rounding towards zero never lengthens an update, so a privacy bound still holds afterwards.
        block.view(np.int32)[:] = np.clip(values[start : start + BLOCK], -bound, bound, dtype=np.float64) * steps
        for apply, stream in masks:
            apply(block, stream.words(len(block)), out=block)
    return words


def _shared_stream(key: X25519PrivateKey, other: str) -> Keystream:
    secret = key.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(other)))
    return Keystream(HKDF(SHA256(), 32, salt=None, info=b"coverslip mask").derive(secret))


def unmasked(total: np.ndarray, bound: float, clients: int) -> np.ndarray:
    """The sum of the values, from the wrapped uint32 sum of every client's masked words."""
    return total.view(np.int32).astype(np.float32) / np.float32(_steps_per_unit(bound, clients))


def _steps_per_unit(bound: float, clients: int) -> float:
    """As fine as lets the sum fit 32 bits."""
    return ((2**31 - 1) // clients) / bound
