from foray.catalog.entries import AlgorithmEntry

ENTRIES: list[AlgorithmEntry] = []
