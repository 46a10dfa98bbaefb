"""Random numbers that cannot be predicted without their key."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms


def random_words(key: bytes, count: int) -> np.ndarray:
    """uint32 [count] from ChaCha20. The nonce is fixed, so a key serves one purpose only."""
    cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), mode=None)
    return np.frombuffer(cipher.encryptor().update(bytes(4 * count)), "<u4")
