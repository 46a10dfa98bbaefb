"""Random numbers that cannot be predicted without their key."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms


class Keystream:
    """ChaCha20. The nonce is fixed, so a key serves one purpose only."""

    def __init__(self, key: bytes) -> None:
        self.cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), mode=None).encryptor()

    def words(self, count: int) -> np.ndarray:
        """The next `count` of uint32."""
        return np.frombuffer(self.cipher.update(bytes(4 * count)), "<u4")
