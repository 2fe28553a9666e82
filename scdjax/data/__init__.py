"""Finding, decoding, generating, batching and augmenting pairs."""
