"""What a run is made of. So far, `effects`: claims about a store, and their verifiers."""
