"""Tables, images and masks: from bytes to arrays."""
