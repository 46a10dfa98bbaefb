"""Random numbers that cannot be predicted without their key."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from scipy.special import ndtri


class Keystream:
    """ChaCha20. The nonce is fixed, so a key serves one purpose only."""

    def __init__(self, key: bytes) -> None:
        self.cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), mode=None).encryptor()

    def words(self, count: int) -> np.ndarray:
        """The next `count` of uint32."""
        return np.frombuffer(self.cipher.update(bytes(4 * count)), "<u4")


def uniform(key: bytes, count: int) -> np.ndarray:
    """Between 0 and 1, and never either."""
    top_52_bits = Keystream(key).words(2 * count).view("<u8") >> np.uint64(12)
    return (top_52_bits + 0.5) / 2**52


def gaussian(key: bytes, count: int) -> np.ndarray:
    """Standard normal noise."""
    return ndtri(uniform(key, count)).astype(np.float32)
