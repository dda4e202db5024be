"""./dev bench: Headrace beside its peers, on the same work."""
